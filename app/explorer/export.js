// The shown request as code, and its arrays as a file.

import { $, html } from "./dom.js";

const shellWord = (text) => `'${text.replaceAll("'", `'\\''`)}'`;

// The key is named, never written out, so a snippet is safe to share.
export function curl(api, { file, parameters }) {
  const key = api.key ? ` -H "Authorization: Bearer $CAPSNET_API_KEY"` : "";
  return `curl${key} --data-binary ${shellWord(`@${file.name}`)} \\\n  ${shellWord(api.url("routing", parameters).href)}`;
}

export function python(api, { file, parameters }) {
  const text = JSON.stringify;
  const key = api.key ? `, api_key=os.environ["CAPSNET_API_KEY"]` : "";
  return [
    ...(api.key ? ["import os"] : []),
    "from capsnet.app.client import Client",
    "",
    `client = Client(${text(new URL(".", document.baseURI).href)}, model=${text(parameters.model)}${key})`,
    `result = client.routing(${text(file.name)}, preprocess=${text(parameters.preprocess)})`,
    "print(result.label, result.poses.shape, result.couplings.shape)",
  ].join("\n");
}

export async function copy(code) {
  $("snippet").textContent = code;
  try {
    await navigator.clipboard.writeText(code);
    $("copied").textContent = "Copied.";
  } catch { // browsers offer the clipboard only over HTTPS and on localhost
    getSelection().selectAllChildren($("snippet"));
    $("copied").textContent = "Selected: copy it with the keyboard or the menu.";
  }
}

export async function download(api, { file, parameters }) {
  const reply = await api.call("routing", {
    parameters: { ...parameters, input_poses: true },
    body: file.slice(),
    headers: { Accept: "application/x-npz" },
  });
  save(await reply.blob(), "routing.npz");
}

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
