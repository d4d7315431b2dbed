// Capsule maps over the picture: a finder's classes, or the types of a convolutional capsule layer.

import { $, html, svg } from "./dom.js";

let drawnFor = null;

function enlarge({ currentTarget: button }) {
  button.setAttribute("aria-pressed", button.getAttribute("aria-pressed") !== "true");
}

// `shown` has the `picture`, a `caption`, and `maps` of `{ name, image, bounds, longest }` in the picture's pixels.
// They are drawn once for each answer, and an enlarged one stays so.
export function showMaps(shown, answer) {
  $("maps-card").hidden = !shown?.maps.length;
  if ($("maps-card").hidden || answer === drawnFor) return;
  drawnFor = answer;
  const { picture: { url, width, height }, caption, maps } = shown;
  const enlarged = Array.from($("capsule-maps").querySelectorAll("[aria-pressed=true]"), ({ title }) => title);
  $("capsule-maps").replaceChildren(...maps.map(({ name, image, longest, bounds: [x, y, right, bottom] }) => html(
    "button",
    { title: name, "aria-pressed": enlarged.includes(name), click: enlarge },
    svg(
      "svg",
      { viewBox: `0 0 ${width} ${height}` },
      svg("rect", { width, height }),
      svg("image", { href: url, width, height, preserveAspectRatio: "none", class: "dimmed" }),
      svg("image", { href: image, x, y, width: right - x, height: bottom - y, preserveAspectRatio: "none", class: "pixels" }),
    ),
    html("span", { class: "name" }, name, " ", html("span", { class: "hint" }, longest.toFixed(2))),
  )));
  $("capsule-maps-caption").textContent =
    `${caption} The brighter a cell, the longer its capsule. The number is the longest. Choose a map to enlarge it.`;
}
