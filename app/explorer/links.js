// The diagram of couplings, from input capsules on the left to their parents on the right.

import { $, html, svg } from "./dom.js";

const HEIGHT = 300;
const KEY = [1, 4, 16];

// One scale for every model and iteration. A lift is a coupling over the even share that routing starts from.
const width = (lift) => (lift < 1 ? lift : 1 + 1.5 * Math.log2(lift));

// `inputs` are `{ name, length, lifts }`, with a lift for each parent's `key`. `parents` are
// `{ key, name, short, length }`, of which `short` may be left out.
export function showLinks({ inputs, parents, chosen, softmaxOver, caption }) {
  const y = (item, list) => (HEIGHT * (list.indexOf(item) + 0.7)) / (list.length + 0.4);
  const right = parents.some(({ name, short = name }) => short.length > 3) ? 170 : 260;
  const chosenLast = [...parents].sort((a, b) => (a.key === chosen) - (b.key === chosen));
  const links = chosenLast.flatMap((parent) => inputs.map((input) => {
    const [from, to, middle] = [y(input, inputs), y(parent, parents), (72 + right) / 2];
    return svg("path", {
      d: `M72 ${from}C${middle} ${from} ${middle} ${to} ${right} ${to}`,
      class: parent.key === chosen ? "chosen" : "",
      "stroke-width": width(input.lifts[parent.key]),
    });
  }));
  const sources = inputs.flatMap((input) => [
    svg("circle", { cx: 72, cy: y(input, inputs), r: 2 + 5 * (input.length ?? 0) }),
    svg("text", { x: 6, y: y(input, inputs) }, input.name),
  ]);
  const targets = parents.flatMap((parent) => [
    svg("circle", { cx: right, cy: y(parent, parents), r: 2 + 8 * (parent.length ?? 0) }),
    svg(
      "foreignObject",
      { x: right + 13, y: y(parent, parents) - 14, width: 287 - right, height: 28 },
      html("div", { title: parent.name }, parent.short ?? parent.name),
    ),
  ]);
  $("links").replaceChildren(...links, ...sources, ...targets);
  $("links-key").replaceChildren(...KEY.flatMap((lift, k) => [
    svg("path", { d: `M${10 + 100 * k} 10h40`, class: "chosen", "stroke-width": width(lift) }),
    svg("text", { x: 56 + 100 * k, y: 10 }, `${lift}×`),
  ]));
  const axis = softmaxOver === "parents"
    ? "Each input shares itself out among the classes."
    : "Each class attends over its inputs.";
  $("links-caption").textContent =
    `${caption} ${axis} A link's width is its coupling, as a multiple of the even share that routing starts from.`;
}
