// What went wrong, in a visitor's words. The service's own are written for programmers.

import { $ } from "./dom.js";

const WORDS = {
  unreachable: "The service cannot be reached.",
  timeout: "The service did not answer in time.",
  overloaded: "The service is busy for the moment.",
  unauthorized: "That key was not accepted.",
  too_large: "This picture is too large for the service, or holds too many things. Crop it, scale it down, or save it as a JPEG.",
  damaged_image: "This file is cut short or damaged. Save it again.",
  unsupported_format: "The service cannot read this kind of file. Save the picture as a JPEG or a PNG.",
};

const PASSING = ["unreachable", "timeout", "overloaded", "gateway"]; // for which the same request may well succeed

let source = null; // which part of the page raised the problem on show

$("dismiss").addEventListener("click", () => clearProblem());

export function showProblem({ code, message }, from, retry = null) {
  source = from;
  $("problem").textContent = WORDS[code] ?? `${message[0].toUpperCase()}${message.slice(1)}.`;
  $("retry").hidden = !(retry && PASSING.includes(code));
  $("retry").onclick = () => {
    clearProblem();
    retry();
  };
  $("error").hidden = false;
}

// With no argument, whatever the problem is.
export function clearProblem(from = source) {
  if (from === source) $("error").hidden = true;
}

const inWords = (bytes) => (bytes < 1e5 ? `${Math.ceil(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`);

// Throws if uploading the file would be in vain.
export async function checkFile(file, limits) {
  const start = await file.slice(4, 12).text().catch(() => {
    throw new Error("this file was moved or changed since it was chosen. Choose it again");
  });
  if (!file.size) throw new Error("this file is empty");
  if (file.size > limits.bytes) {
    throw new Error(`this file is ${inWords(file.size - limits.bytes)} over the service's limit of ${inWords(limits.bytes)}`);
  }
  if (!limits.heic && /^ftyphe[iv]/.test(start)) {
    throw new Error("the service cannot read HEIC photos. Export this one as a JPEG");
  }
}

// The one file of a drop.
export function droppedFile({ items, files }) {
  if ([...items].some((item) => item.webkitGetAsEntry()?.isDirectory)) {
    throw new Error("that is a folder. Drop one of its pictures");
  }
  if (!files.length) throw new Error("that is a link or text. Save the picture, and drop the file");
  return files[0];
}
