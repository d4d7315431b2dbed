// The API key, which both pages of a tab share.

import { $ } from "./dom.js";
import { recall, remember } from "./memory.js";
import { showProblem } from "./problems.js";

export function useKey(api, start) {
  api.key = recall("key") ?? "";
  $("key-form").addEventListener("submit", (event) => {
    event.preventDefault();
    const key = $("key").value.trim();
    if (/[^ -~]/.test(key)) return showProblem(new Error("a key holds only Latin letters, digits and signs. Check the keyboard's language"), "start");
    remember("key", (api.key = key));
    start();
  });
}

// After the service has refused a request for its key.
export function askForKey(api, from) {
  if (api.key) showProblem({ code: "unauthorized" }, from);
  $("key-form").hidden = false;
  $("key").focus();
}
