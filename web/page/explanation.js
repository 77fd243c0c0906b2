// The panel that says why: what `monoq explain` prints, with links.
import { byId, html, patch } from "./dom.js";
import { Feed } from "./feed.js";
import { explainLink, href, parseSubject, route, subjectKey, viewHref } from "./route.js";

/** @typedef {import("./api.js").Subject} Subject */

const panel = byId("explanation");
const heading = html("header");
const body = html("div");
/** @type {Feed<import("./api.js").Explanation>} */
const feed = new Feed(draw);
panel.append(heading, feed.notice, body);

let shownKey = "";
/** @type {?Element} What had the focus when the panel opened, and gets it back. */
let opener = null;

addEventListener("keydown", (event) => {
  // In a search box that holds text, Escape clears the text.
  const isClearing = event.target instanceof HTMLInputElement && event.target.value;
  if (event.key === "Escape" && !panel.hidden && !isClearing) location.hash = href({ explain: "" });
});

/** @param {Subject} subject */
function podsLink({ kind, namespace, name }) {
  if (!name || !["application", "queue", "node"].includes(kind)) return null;
  const filter = { queue: "", namespace: namespace ?? "", [kind]: name, state: "all" };
  return html("p", {}, html("a", { href: viewHref("pods", filter) }, `List this ${kind}'s pods`));
}

/** Only the name becomes the link, if the line has it. @param {{text: string, link?: Subject}} line */
function sentence({ text, link }) {
  if (!link || !parseSubject(subjectKey(link))) return [text];
  const names = [link.namespace && `${link.namespace}/${link.name}`, link.name];
  // Whole words only: an application "app" is not the start of "application".
  const words = text.split(/([.,:;]?(?: |$))/), at = words.findIndex((word) => word && names.includes(word));
  if (at < 0) return [explainLink(link, text)];
  return [words.slice(0, at).join(""), explainLink(link, words[at]), words.slice(at + 1).join("")];
}

function draw() {
  const subject = parseSubject(route().explain);
  if (!subject) return;
  patch(heading,
    html("div", {},
      html("p", { class: "detail" }, subject.kind, subject.namespace && ` in ${subject.namespace}`),
      html("h2", {}, subject.name ?? "Moves")),
    html("a", { class: "close", href: href({ explain: "" }), "aria-label": "Close", title: "Close (Esc)" }, "×"));
  patch(body, feed.data && [
    html("p", { class: "verdict" }, feed.data.summary),
    ...feed.data.sections.map(({ title, lines }) => html("section", { "data-key": title },
      html("h3", {}, title), html("ul", {}, lines.map((line) => html("li", {}, sentence(line)))))),
    podsLink(subject)]);
}

function hide() {
  feed.stop();
  shownKey = "";
}

function close() {
  const hadFocus = panel.contains(document.activeElement);
  hide();
  panel.hidden = true;
  if (hadFocus) (opener instanceof HTMLElement && opener.isConnected ? opener : byId("main")).focus();
}

function show() {
  const key = route().explain, subject = parseSubject(key);
  if (!subject) {
    close();
    return;
  }
  if (key !== shownKey) {
    hide();
    shownKey = key;
    if (!panel.contains(document.activeElement)) opener = document.activeElement;
    panel.hidden = false;
    panel.scrollTop = 0;
    panel.focus();
  }
  const parts = [subject.kind, subject.namespace ?? "", subject.name ?? ""].filter(Boolean);
  feed.follow(`explain/${parts.map(encodeURIComponent).join("/")}`);
  draw();
}

export const explanationPanel = { show, hide };
