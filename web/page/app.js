// Shows the panels that the address asks for.
import { applicationsView } from "./applications.js";
import { decisionsView } from "./decisions.js";
import { byId, html, patch } from "./dom.js";
import { explanationPanel } from "./explanation.js";
import { gpusView } from "./gpus.js";
import { historyView } from "./history.js";
import { jobsView } from "./jobs.js";
import { nodesView } from "./nodes.js";
import { podsView } from "./pods.js";
import { queuesPanel } from "./queues.js";
import { amend, route, viewHref } from "./route.js";
import { cluster, summaryPanel } from "./summary.js";
import { timelineView } from "./timeline.js";
import { listenForToken } from "./token.js";
import { usageView } from "./usage.js";

const VIEWS = [
  { name: "jobs", title: "Jobs", ...jobsView },
  { name: "pods", title: "Pods", ...podsView },
  { name: "applications", title: "Applications", ...applicationsView },
  { name: "timeline", title: "Timeline", ...timelineView },
  { name: "gpus", title: "GPUs", ...gpusView },
  { name: "nodes", title: "Nodes", ...nodesView },
  { name: "usage", title: "Usage", ...usageView },
  { name: "decisions", title: "Decisions", ...decisionsView },
  { name: "history", title: "History", ...historyView },
];
const PANELS = [summaryPanel, queuesPanel, explanationPanel];

function drawTabs() {
  const current = route().view;
  /** @type {Record<string, boolean>} */
  const isOfUse = { history: Boolean(cluster()?.simulated), gpus: Boolean(cluster()?.accelerators.length) };
  const offered = VIEWS.filter(({ name }) => name === current || (isOfUse[name] ?? true));
  patch(byId("tabs"), offered.map(({ name, title }) =>
    html("a", { href: viewHref(name), "aria-current": name === current && "page" }, title)));
}

function showView() {
  for (const view of VIEWS) {
    view.element.hidden = view.name !== route().view;
    if (view.element.hidden) {
      view.hide();
    } else {
      document.title = `${view.title} · monoq`;
      view.show();
    }
  }
  drawTabs();
}

function show() {
  const focused = document.activeElement;
  showView();
  // A link to another view is hidden with its own.
  if (focused?.closest("main > [hidden]")) byId("main").focus({ preventScroll: true });
  for (const panel of PANELS) panel.show();
}

byId("main").append(...VIEWS.map(({ element }) => element));
byId("skip").addEventListener("click", () => byId("main").focus());
addEventListener("hashchange", show);
addEventListener("summary", drawTabs);
// Jobs wait without pods, so where any does, the page opens on them.
let hasOpened = false;
addEventListener("summary", () => {
  if (!hasOpened && !location.hash && cluster()?.jobs_waiting) amend({ view: "jobs" });
  hasOpened ||= Boolean(cluster());
});
listenForToken(() => {
  for (const panel of [...PANELS, ...VIEWS]) panel.hide();
  show();
});
show();
