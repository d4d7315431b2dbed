// The shown request as code, and its arrays as a file.

import { $, html } from "./dom.js";
import { base64, bytes } from "./pictures.js";

const shellWord = (text) => `'${text.replaceAll("'", `'\\''`)}'`;
const reminder = ({ unsaved }) => (unsaved ? ["# First choose Save the image, and run this in its folder."] : []);

// The key is named, never written out, so a snippet is safe to share. A drawing or a sample has no file, so the
// snippet holds the picture itself.
export function curl(api, { picture, parameters, kind }) {
  const key = api.key ? ` -H "Authorization: Bearer $CAPSNET_API_KEY"` : "";
  const body = picture.file
    ? `--data-binary ${shellWord(`@${picture.name}`)}`
    : `-H 'Content-Type: application/json' \\\n  -d '{"image": "${base64(picture)}"}'`;
  return [...reminder(picture), `curl${key} ${shellWord(api.url(kind.route, parameters).href)} \\`, `  ${body}`].join("\n");
}

export function python(api, { picture, parameters: { model: name, ...options }, model, kind }) {
  const text = JSON.stringify;
  const key = api.key ? `, api_key=os.environ["CAPSNET_API_KEY"]` : "";
  const keywords = Object.entries(options).map(([name, value]) => `, ${name}=${value === true ? "True" : text(value)}`);
  return [
    ...reminder(picture),
    ...(picture.file ? [] : ["import base64"]),
    ...(api.key ? ["import os"] : []),
    "from capsnet.app.client import Client",
    "",
    `image = ${picture.file ? text(picture.name) : `base64.b64decode("${base64(picture)}")`}`,
    `client = Client(${text(new URL(".", document.baseURI).href)}, model=${text(name)}${key})`,
    `result = client.${kind.route}(image${keywords.join("")})`,
    `print(${kind.printed(model)})`,
  ].join("\n");
}

export function showSnippet(code) {
  if (code === $("snippet").textContent) return;
  $("snippet").textContent = code;
  $("copied").textContent = "";
}

export async function copy() {
  try {
    await navigator.clipboard.writeText($("snippet").textContent);
    $("copied").textContent = "Copied.";
  } catch { // browsers offer the clipboard only over HTTPS and on localhost
    getSelection().selectAllChildren($("snippet"));
    $("copied").textContent = "Selected: copy it with the keyboard or the menu.";
  }
}

export const arrays = (api, { picture, parameters, kind }, signal) => api.call(kind.route, {
  parameters: { ...parameters, ...kind.everything },
  body: bytes(picture),
  headers: { Accept: "application/x-npz" },
  signal,
  as: "blob",
});

export function save(blob, name) {
  const href = URL.createObjectURL(blob);
  html("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
