"""What a restart keeps of the configuration."""
from harness import Case
from manifests import config_map, deployment, node, pod, restart

NEW = 'queues = ({ name = "new"; });'


class Restarts(Case):
    def drain(self, old, *objects):
        """The queue goes at 100 s, and two restarts and another reload follow."""
        return self.simulate(
            node("n", 64), config_map(f'queues = ({old}, {{ name = "new"; }});'), *objects,
            config_map(NEW, at=100), restart(200),
            config_map(NEW.replace("new", "newer"), at=300), restart(400))

    def test_a_removed_parent_keeps_its_max(self):
        report = self.drain('{ name = "org"; max = "cpu=4"; queues = ({ name = "a"; }); }',
                            deployment("web", 8, queue="root.org.a"))
        self.assertFates(report, web={"root.org.a": 4, "OverQuota": 4})

    def test_a_removed_queue_keeps_its_user_limits(self):
        report = self.drain('{ name = "old"; limits = ({ users = ["*"]; max = "cpu=2"; }); }',
                            deployment("web", 8, queue="old", user="alice"))
        self.assertFates(report, web={"root.old": 2, "OverQuota": 6})

    def test_a_removed_parent_keeps_its_template(self):
        report = self.simulate(
            node("n"), deployment("web", 8, queue="root.teams.a"), config_map(NEW, at=100),
            config_map('queues = ({ name = "teams"; template = { max = "cpu=3"; }; });'
                       'placement = ({ rule = "provided"; create = true; });'), restart(200))
        self.assertFates(report, web={"root.teams.a": 3, "OverQuota": 5})

    def test_a_removed_queue_keeps_its_traits_and_takes_nothing_new(self):
        report = self.drain(
            '{ name = "old"; }', deployment("web", 1, queue="old"),
            pod("late", queue="old", at=500),
            config_map('queues = ({ name = "old"; stop = "hold"; });', at=50),
            deployment("web", 2, queue="old", at=500))
        self.assertEqual(report.starts("web"), [0])
        self.assertFates(report, late="ApplicationRejected")

    def test_a_drained_queue_leaves_its_name_free(self):
        report = self.simulate(
            node("n"), config_map('queues = ({ name = "old"; max = "cpu=1"; });', delete_at=100),
            pod("first", queue="old", run_for=150), restart(120),
            deployment("web", 3, queue="old", at=300), restart(400),
            deployment("web", 4, queue="old", at=500))
        self.assertFates(report, web={"root.old": 4})

    def test_a_restart_uses_the_last_good_configuration(self):
        report = self.simulate(
            node("n"), config_map('queues = ({ name = "default"; max = "cpu=2"; });'),
            config_map("queues = (", at=100), restart(200), restart(300),
            deployment("web", 3, at=400))
        self.assertFates(report, web={"root.default": 2, "OverQuota": 1})
