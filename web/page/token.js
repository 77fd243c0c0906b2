// The user's Kubernetes token, and the form that asks for it.
import { byId } from "./dom.js";

const STORAGE_KEY = "monoq-token";

/** A browser may deny storage; the token then lasts until the page is reloaded. */
function storage() {
  try {
    return sessionStorage;
  } catch {
    return null;
  }
}

let current = storage()?.getItem(STORAGE_KEY) ?? "";

export function token() {
  return current;
}

/** @param {string} value */
function keep(value) {
  current = value;
  if (value) storage()?.setItem(STORAGE_KEY, value);
  else storage()?.removeItem(STORAGE_KEY);
  byId("forget-token").hidden = !value;
}

export function isAskingForToken() {
  return !byId("sign-in").hidden;
}

export function askForToken() {
  if (isAskingForToken()) return;
  byId("token-refused").hidden = !current;
  byId("token-in-clear").hidden = isSecureContext;
  keep("");
  byId("dashboard").hidden = true;
  byId("sign-in").hidden = false;
  byId("token").focus();
}

/** @param {() => void} signedIn */
export function listenForToken(signedIn) {
  const input = /** @type {HTMLInputElement} */ (byId("token"));
  byId("sign-in").addEventListener("submit", (event) => {
    event.preventDefault();
    keep(input.value.trim());
    input.value = "";
    byId("sign-in").hidden = true;
    byId("dashboard").hidden = false;
    signedIn();
  });
  byId("forget-token").hidden = !current;
  byId("forget-token").addEventListener("click", () => {
    keep("");
    location.reload();
  });
}
