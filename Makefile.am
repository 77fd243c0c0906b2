AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) $(DEPS_CFLAGS)
AM_CFLAGS = -std=gnu11 -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wstrict-prototypes \
	-Wmissing-prototypes -Wno-missing-field-initializers -fstack-protector-strong $(WERROR)
LDADD = libmonoq.a $(DEPS_LIBS)

bin_PROGRAMS = monoq
noinst_LIBRARIES = libmonoq.a

libmonoq_a_SOURCES = \
	base/alloc.c base/alloc.h base/atom.c base/atom.h base/bitmap.h base/buffer.c \
	base/buffer.h base/clock.c base/clock.h base/counts.c base/counts.h base/encoding.c \
	base/encoding.h base/error.c base/error.h base/faults.c base/faults.h base/field.c \
	base/field.h base/field_match.c base/field_match.h base/file.c base/file.h base/json.c \
	base/json.h base/labels.c base/labels.h base/list.c base/list.h base/log.c base/log.h \
	base/loop.c base/loop.h base/map.c base/map.h base/ordered.c base/ordered.h \
	base/quantity.c base/quantity.h base/resources.c base/resources.h base/selector.c \
	base/selector.h base/shared.c base/shared.h base/taints.c base/taints.h base/text.c \
	base/text.h base/timers.c base/timers.h base/times.c base/times.h base/tree.c base/tree.h \
	base/vec.h base/volume.c base/volume.h base/yaml.c base/yaml.h \
	core/account.c core/account.h core/ask.c core/ask.h core/census.c core/census.h \
	core/core.c core/core.h core/demand.c core/demand.h core/diagnosis.c core/diagnosis.h \
	core/explain.c core/fit.c core/fit.h core/group.c core/group.h core/line.c core/line.h \
	core/misfit.c core/misfit.h core/needs.c core/needs.h core/node.c core/node.h \
	core/node_index.c core/node_index.h core/policy.c core/policy.h core/queue.c core/queue.h \
	core/schedule.c core/shape.c core/shape.h core/state.h core/verdicts.c core/verdicts.h \
	core/view.c core/view.h \
	placement/access.c placement/access.h placement/filter.c placement/filter.h \
	placement/placement.c placement/placement.h \
	conf/check_queues.c conf/check_reach.c conf/draft.c conf/draft.h conf/libconfig_tree.c \
	conf/libconfig_tree.h conf/native.c conf/policy.c conf/policy.h conf/source.c \
	conf/source.h conf/yunikorn.c conf/yunikorn.h conf/yunikorn_access.c \
	conf/yunikorn_namespace.c conf/yunikorn_properties.c conf/yunikorn_rules.c \
	shim/application.c shim/application.h shim/application_queue.c shim/binding.c \
	shim/binding.h shim/config.c shim/declaration.c shim/naming.c shim/naming.h shim/node.c \
	shim/outbox.c shim/outbox.h shim/pod.c shim/pod.h shim/pod_needs.c shim/pod_read.c \
	shim/pod_request.c shim/pod_status.c shim/record.c shim/record.h shim/seam.c shim/seam.h \
	shim/shim.c shim/shim.h shim/state.h shim/storage.c shim/storage.h shim/storage_objects.c \
	shim/storage_objects.h shim/store.c shim/store.h shim/surroundings.c shim/surroundings.h \
	shim/view.c shim/view.h shim/volume_choice.c shim/volume_choice.h \
	shim/kube/channel.c shim/kube/channel.h shim/kube/credentials.c shim/kube/credentials.h \
	shim/kube/kube.c shim/kube/kube.h shim/kube/kubeconfig.c shim/kube/kubeconfig.h \
	shim/kube/watch.c shim/kube/watch.h \
	sim/admission.c sim/apply.c sim/check.c sim/controllers.c sim/controllers.h \
	sim/daemon_set.c sim/deployment.c sim/job.c sim/kubelet.c sim/server.c sim/sim.c sim/sim.h \
	sim/state.h sim/stateful_set.c sim/store.c sim/volumes.c \
	web/server.c web/server.h

monoq_SOURCES = \
	cli/command.h cli/config_files.c cli/config_files.h cli/crds.c cli/inputs.c cli/inputs.h \
	cli/main.c cli/report.h cli/report_json.c cli/report_text.c cli/run.c cli/simulate.c \
	cli/simulation.c cli/simulation.h cli/table.c cli/table.h cli/try.c cli/validate.c

crds = deploy/application-crd.yaml deploy/yunikorn-application-crd.yaml
nodist_monoq_SOURCES = crds-embedded.c
CLEANFILES = crds-embedded.c

crds-embedded.c: $(crds) scripts/embed
	$(AM_V_GEN)(cd $(srcdir) && scripts/embed $(crds)) >$@.tmp && mv $@.tmp $@
