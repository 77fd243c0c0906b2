AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) $(DEPS_CFLAGS)
AM_CFLAGS = -std=gnu11 -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes \
	-Wmissing-prototypes -Wno-missing-field-initializers -fstack-protector-strong $(WERROR)
LDADD = libmonoq.a $(DEPS_LIBS) -lm

PYTHON = PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=$(srcdir)/tests python3

bin_PROGRAMS = monoq
noinst_LIBRARIES = libmonoq.a

libmonoq_a_SOURCES =
include base/sources.am
include core/sources.am
include placement/sources.am
include conf/sources.am
include shim/sources.am
include sim/sources.am
include web/sources.am

monoq_SOURCES = \
	cli/cluster_options.c cli/cluster_options.h cli/command.h cli/config_files.c \
	cli/config_files.h cli/crds.c cli/election.c cli/election.h cli/explain.c cli/get.c \
	cli/backend.c cli/backend.h cli/inputs.c cli/inputs.h cli/live_trial.c \
	cli/live_trial.h cli/main.c cli/existing_workloads.c cli/existing_workloads.h cli/redaction.c \
	cli/redaction.h cli/report.h cli/report_json.c cli/report_text.c cli/run.c cli/signals.c \
	cli/signals.h cli/simulate.c cli/simulation.c cli/simulation.h cli/snapshot.c cli/table.c \
	cli/table.h cli/trial.c cli/trial.h cli/try.c cli/usage.c cli/validate.c \
	cli/proxy.c cli/proxy.h cli/skipped_kinds.c cli/ui.c \
	cli/waits.c cli/waits.h cli/doctor.c cli/doctor.h cli/doctor_certificate.c \
	cli/doctor_installation.c cli/doctor_logins.c \
	cli/doctor_peers.c cli/doctor_rights.c cli/doctor_scheduler.c

crds = deploy/application-crd.yaml deploy/yunikorn-application-crd.yaml deploy/kueue-crds.yaml \
	deploy/monoq.yaml
page = $(wildcard $(addprefix $(srcdir)/web/page/*.,html js css svg))
nodist_monoq_SOURCES = crds-embedded.c
nodist_libmonoq_a_SOURCES = assets-embedded.c
CLEANFILES = crds-embedded.c assets-embedded.c
# configure stops tidying up when it fails to remove `core`, which is a folder here.
DISTCLEANFILES = confdefs.h

crds-embedded.c: $(crds) scripts/embed Makefile.am
	$(AM_V_GEN)(cd $(srcdir) && scripts/embed $(crds)) >$@.tmp && mv $@.tmp $@

assets-embedded.c: $(page) deploy/openapi.json scripts/embed-assets
	$(AM_V_GEN)$(srcdir)/scripts/embed-assets $(page) $(srcdir)/deploy/openapi.json >$@.tmp && \
	    mv $@.tmp $@

dist_doc_DATA = README.md CHANGELOG.md LICENSE
dist_man_MANS = docs/monoq.1
completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = deploy/completion/monoq
EXTRA_DIST = autogen.sh .ci .clang-format .clang-tidy .flake8 deploy docs examples scripts \
	bench/advice.py bench/busy.py bench/jobs.py bench/cohorts.py bench/audit.py bench/idle.py bench/simulate.py bench/validate.py bench/preempt.py bench/race.py bench/refill.py bench/reload.py \
	bench/workloads.py tests/device_manifests.py tests/group_manifests.py tests/job_manifests.py tests/kueue_manifests.py \
	tests/cli tests/live tests/control_plane.py tests/manifests.py tests/manual.py tests/takeover_manifests.py tests/run \
	.dockerignore Dockerfile debian bench/failover.py bench/soak.py \
	tests/rest.py tests/history_audit.py tests/history_runs.py tests/eviction_audit.py \
	tests/release-0.1.0 bench/moves.py bench/observed.py bench/packing.py bench/waits.py tests/timed_manifests.py \
	web/page package.json package-lock.json tests/page

# kubectl finds a plugin, and its completion, by these names.
install-exec-hook:
	ln -sf monoq "$(DESTDIR)$(bindir)/kubectl-monoq"
	$(INSTALL_SCRIPT) $(srcdir)/deploy/completion/monoq "$(DESTDIR)$(bindir)/kubectl_complete-monoq"

install-data-local:
	cd $(srcdir) && find deploy docs examples -type f | while read -r file; do \
	    $(MKDIR_P) "$(DESTDIR)$(docdir)/$${file%/*}" && \
	    $(INSTALL_DATA) "$$file" "$(DESTDIR)$(docdir)/$$file" || exit; \
	done

installcheck-local:
	"$(bindir)/kubectl_complete-monoq" ex | grep -x explain
	cd / && "$(bindir)/kubectl-monoq" simulate "$(docdir)/examples/one-queue" | grep '4 running, 1 waiting, 1 rejected'

uninstall-local:
	rm -f "$(DESTDIR)$(bindir)/kubectl-monoq" "$(DESTDIR)$(bindir)/kubectl_complete-monoq"
	rm -rf "$(DESTDIR)$(docdir)/deploy" "$(DESTDIR)$(docdir)/docs" "$(DESTDIR)$(docdir)/examples"

check_PROGRAMS = tests/unit/run
tests_unit_run_LDADD = $(LDADD) $(CUNIT_LIBS)
tests_unit_run_SOURCES = \
	tests/unit/bindings.c tests/unit/conf.c tests/unit/containers.c tests/unit/core.c \
	tests/unit/documents.c tests/unit/embedded.c tests/unit/floods.c tests/unit/kube.c \
	tests/unit/cel.c tests/unit/job_kinds.c tests/unit/main.c \
	tests/unit/node_index.c tests/unit/planner.c tests/unit/requests.c tests/unit/text.c \
	tests/unit/unit.h tests/unit/usage.c tests/unit/webhook.c

include tests/sim/rules.am

programs: monoq $(check_PROGRAMS)

# ONLY="WORD..." runs the tests whose names contain any of the words, and then it is enough that
# one kind of test has a match. A runner that has none exits with 77.
RUN_TESTS = MONOQ=./monoq $(srcdir)/tests/run
unit_and_cli = tests/unit/run $(ONLY); unit=$$?; $(RUN_TESTS) $(1) cli $(ONLY); \
	case $$unit:$$? in 0:0 $(if $(ONLY),| 0:77 | 77:0)) ;; *) exit 1 ;; esac

check-local: monoq tests/unit/run $(if $(ONLY),,check-sim check-findings)
	$(call unit_and_cli)

check-fast: monoq tests/unit/run tests/sim/run
	$(call unit_and_cli,$(if $(ONLY),,--fast))
	$(if $(ONLY),,$(SEARCH) 0:50)

update-manual: monoq
	MONOQ=./monoq $(PYTHON) -B $(srcdir)/tests/manual.py

check-unit: tests/unit/run
	tests/unit/run $(ONLY)

check-cli: monoq
	$(RUN_TESTS) cli $(ONLY)

check-live: monoq
	$(RUN_TESTS) live $(ONLY)

check-page: monoq
	MONOQ=$(abs_builddir)/monoq $(srcdir)/scripts/check-page $(if $(ONLY),test $(ONLY))

# TRACE and JOBS are production traces, which docs/performance.md describes.
BENCH = $(PYTHON) $(srcdir)/bench

EXTRA_PROGRAMS = bench/plan bench/waiting
bench_plan_SOURCES = bench/plan.c
bench_waiting_SOURCES = bench/waiting.c
CLEANFILES += bench/plan bench/waiting

include tests/fuzz/rules.am

bench: monoq bench/plan bench/waiting
	bench/plan
	bench/waiting
	$(BENCH)/jobs.py monoq
	$(BENCH)/preempt.py monoq
	$(BENCH)/simulate.py monoq $(TRACE)
	$(BENCH)/busy.py monoq
	$(BENCH)/validate.py monoq
	$(BENCH)/idle.py monoq
	$(BENCH)/reload.py monoq
	$(BENCH)/cohorts.py monoq
	$(BENCH)/moves.py monoq $(TRACE)
	$(if $(TRACE),$(BENCH)/packing.py monoq $(TRACE))
	$(if $(JOBS),$(BENCH)/waits.py monoq $(JOBS) --plot waits.svg)
	$(BENCH)/observed.py monoq
	$(BENCH)/failover.py monoq
	for each in plain spread devices $(TRACE); do echo "$$each"; $(BENCH)/race.py monoq "$$each" || exit; done
	$(BENCH)/refill.py monoq

soak-live: monoq
	$(BENCH)/soak.py monoq --pods=$(or $(PODS),50000)

soak-faults: monoq
	MONOQ=./monoq $(PYTHON) $(srcdir)/tests/live/soak_faults.py --minutes=$(or $(MINUTES),30) \
	    $(if $(SEED),--seed=$(SEED))

# The sanitizers get a build of their own. A finding exits with 99, which no test expects.
SANITIZE = -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZER_ENV = ASAN_OPTIONS=exitcode=99 UBSAN_OPTIONS=exitcode=99:print_stacktrace=1

sanitize/Makefile:
	$(MKDIR_P) sanitize
	cd sanitize && $(abs_srcdir)/configure CFLAGS='-O1 -g $(SANITIZE)' >setup.log 2>&1 || \
	    { cat setup.log; exit 1; }

programs-sanitize: sanitize/Makefile
	$(MAKE) -C sanitize programs

check-sanitize: sanitize/Makefile
	$(SANITIZER_ENV) $(MAKE) -C sanitize check

check-live-sanitize: sanitize/Makefile
	$(SANITIZER_ENV) $(MAKE) -C sanitize check-live

soak-live-sanitize: sanitize/Makefile
	$(MAKE) -C sanitize monoq
	$(SANITIZER_ENV) $(BENCH)/soak.py sanitize/monoq --pods=$(or $(PODS),50000) --sanitized

distclean-local:
	rm -rf sanitize fuzzing exploring corpus soak-faults-output

c_sources = $(libmonoq_a_SOURCES) $(monoq_SOURCES) $(tests_unit_run_SOURCES) $(bench_plan_SOURCES) $(bench_waiting_SOURCES) \
	$(sim_sources) $(fuzz_own_sources)

format:
	cd $(srcdir) && clang-format -i $(c_sources)

# How many states the static analyzer explores in each function. It takes nearly all of clang-tidy's
# time, in proportion to this number. Its own default is 225000.
ANALYZER_NODES = 25000

lint: monoq
	cd $(srcdir) && clang-format --dry-run --Werror $(c_sources)
	$(srcdir)/scripts/check-layers $(srcdir) .
	cd $(srcdir) && shellcheck -x autogen.sh .ci/run deploy/completion/monoq \
	    deploy/make-certificate $$(grep -L '^#!.*python' scripts/*)
	cd $(srcdir) && flake8 bench/*.py scripts/check-layers tests tests/run
	cd $(srcdir) && MYPYPATH=tests mypy --strict --cache-dir=/dev/null bench/*.py \
	    scripts/check-layers
	cd $(srcdir) && printf '%s\n' $(c_sources) | grep '\.c$$' | xargs -P "$$(nproc)" -I {} \
	    clang-tidy --quiet {} -- -I. $(DEFS) $(AM_CPPFLAGS) -std=gnu11 -fno-caret-diagnostics \
	    -Xclang -analyzer-config -Xclang max-nodes=$(ANALYZER_NODES)

.PHONY: bench check-cli check-fast check-live check-live-sanitize check-page check-sanitize \
	check-unit format lint programs programs-sanitize soak-faults soak-live soak-live-sanitize \
	update-manual
