// The verdict, the upload with its boxes, and the class lengths.

import { $, html, refill, strongest, svg } from "./dom.js";

const DOUBTS = {
  no_class: "no class is clearly present",
  nothing_to_measure: "this may not be what the model measures",
  unfamiliar: "this is unlike the training images",
  unclear: "part of it is unclear",
  faint: "a digit is far fainter than the ink around it",
  faint: "a digit is so faint that it may show through from the back",
  does_not_fit: "this is too long for one number",
  ambiguous_separator: "the separator may mark thousands or decimals",
  several_numbers: "there is more than one number",
};

// Why an answer is not `ok`, or else how likely it is.
export function inWords({ status, reason, confidence, labels, probabilities }) {
  if (status === "blank") return "Blank: nothing is written here.";
  if (reason === "several_classes") return `Uncertain: it could also be ${labels[strongest(probabilities, 2)[1]]}.`;
  if (reason) return `Uncertain: ${DOUBTS[reason] ?? reason.replaceAll("_", " ")}. This is only the best guess.`;
  return `${confidence > 0.999 ? "Over 99.9" : (100 * confidence).toFixed(1)}% likely to be right.`;
}

export function showNoAnswer(text) {
  $("label").textContent = "";
  $("status").textContent = text;
}

export function showVerdict({ answer, picture }, { label, status, words }) {
  $("verdict").className = status;
  $("label").textContent = label;
  $("label").classList.toggle("long", label.length > 6);
  $("status").replaceChildren(...words);
  $("answered-by").textContent = `by ${answer.model}`;
  $("filename").textContent = picture.name;
}

export function showZoom(isOffered, zoomed) {
  Object.assign($("zoom"), { hidden: !isOffered, textContent: zoomed ? "Zoom out" : "Zoom in" });
}

// The bounds around all of these.
export const union = (all) => [Math.min, Math.min, Math.max, Math.max].map((most, k) => most(...all.map((bounds) => bounds[k])));

// The element for a picture. Its container's own is used again, since decoding a large one would stall a slider.
export function photo(container, { url, width, height }) {
  const last = container.querySelector("image");
  const isSame = last?.getAttribute("href") === url && last.width.baseVal.value === width;
  return isSame ? last : svg("image", { href: url, width, height, preserveAspectRatio: "none" });
}

// `boxes` are `{ bounds, ...attributes }`, in pixels of the upload. They may reach past its edges.
// `marks` are drawn over them, and `part` is the bounds to show if not the whole. `onClick` gets a point of the upload.
export function showUpload({ url, width, height }, boxes, { marks = [], part = null, onClick = null }) {
  const [x, y, right, bottom] = part ?? union([[0, 0, width, height], ...boxes.map(({ bounds }) => bounds)]);
  const margin = 0.02 * Math.max(right - x, bottom - y);
  $("upload").setAttribute("viewBox", `${x - margin} ${y - margin} ${right - x + 2 * margin} ${bottom - y + 2 * margin}`);
  $("upload").onclick = ({ x, y }) => onClick?.(new DOMPoint(x, y).matrixTransform($("upload").getScreenCTM().inverse()));
  $("upload").replaceChildren(
    photo($("upload"), { url, width, height }),
    ...boxes.map(({ bounds: [left, top, right, bottom], ...attributes }) =>
      svg("rect", { x: left, y: top, width: right - left, height: bottom - top, ...attributes })),
    ...marks,
  );
}

// `rows` are `{ key, name, length, present }`. Choosing a row chooses its key.
export function showLengths(rows, chosen, choose) {
  const widest = Math.max(...rows.map(({ name }) => name.length));
  $("lengths").style.setProperty("--label-width", `min(${widest + 1}ch, 55%)`);
  refill($("lengths"), rows.map(({ key, name, length, present }) => {
    const bar = html("span", { class: "bar" });
    bar.style.width = `${100 * length}%`;
    return html(
      "button",
      { "data-key": key, class: present ? "present" : "", "aria-pressed": key === chosen, click: () => choose({ chosen: key }) },
      html("span", { class: "name" }, name),
      html("span", { class: "track" }, bar),
      html("span", {}, length.toFixed(3)),
    );
  }));
  // Unlike scrollIntoView(), this leaves the page, and so the pad, where it is.
  const [list, row] = [$("lengths"), $("lengths").querySelector("[aria-pressed=true]")];
  list.scrollTop = Math.min(row.offsetTop, Math.max(list.scrollTop, row.offsetTop + row.offsetHeight - list.clientHeight));
}
