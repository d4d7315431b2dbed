// The page's state, and the events that change it.

import { showNoAnswer, showVerdict } from "./answer.js";
import { Api, OneAtATime } from "./api.js";
import { classification } from "./classification.js";
import { $, html } from "./dom.js";
import { copy, curl, download, python, save } from "./export.js";
import { askForKey, useKey } from "./key.js";
import { Pad } from "./pad.js";
import { bytes, sample } from "./pictures.js";
import { PoseEditor } from "./pose.js";
import { checkFile, clearProblem, droppedFile, showProblem } from "./problems.js";
import { reading } from "./reading.js";
import { stepCell } from "./support.js";

const INVITATION = "Draw something, or choose a file.";
const RETRY_AFTER = 2000; // milliseconds
const NO_CHOICES = { chosen: null, iteration: null, cell: null };

const remembered = JSON.parse(sessionStorage.getItem("explorer")) ?? {};
const api = new Api();
const answers = new OneAtATime((busy) => document.body.classList.toggle("stale", busy));
const poseEditor = new PoseEditor(api);
const pad = new Pad($("pad"), () => {
  opened = null;
  choices = { ...NO_CHOICES, iteration: choices.iteration };
  answers.queue(question(false));
});
let models = [];
let limits = null;
let opened = remembered.opened ?? null; // the picture, unless that is the drawing
let choices = remembered.choices ?? NO_CHOICES; // they outlast a change of model
let view = null; // the answer on show, with the choices that apply to it

const currentModel = () => models[$("model").selectedIndex];

function fail(error, from = "answer") {
  if (error.code === "unauthorized") askForKey(api, from);
  else showProblem(error, from);
}

function empty(text) {
  view = null;
  document.body.classList.add("empty");
  showNoAnswer(text);
}

// The task that asks about the picture and the model as they are when its turn comes.
function question(allInputs) {
  return async (signal) => {
    const model = currentModel();
    const picture = opened ?? (pad.strokes.length ? pad.picture() : null);
    if (!model || !picture) return () => empty(INVITATION);
    const parameters = { model: model.name, ...(model.preprocess === "digit" && $("as-sent").checked && { preprocess: "resize" }) };
    try {
      if (picture.file) await checkFile(picture.file, limits);
      const request = { parameters: { ...parameters, all_inputs: allInputs }, body: bytes(picture), signal };
      const reply = await api.call("explore", request);
      return () => show({ ...reply, model, kind: model.kind, picture, parameters, allInputs });
    } catch (error) {
      return () => {
        empty(`No answer for ${picture.name}.`);
        fail(error);
      };
    }
  };
}

function ask() {
  const model = currentModel();
  if (!model) return;
  const normalises = model.preprocess === "digit";
  $("samples").hidden = $("as-sent").parentElement.hidden = !normalises;
  $("as-sent-hint").hidden = !(normalises && $("as-sent").checked);
  document.body.classList.toggle("reader", model.kind === reading);
  pad.configure({ wide: model.kind === reading, lightInk: !$("as-sent-hint").hidden });
  answers.replace(question(Boolean(opened?.file))); // a file may be large, so it is never sent twice
}

function show(reply) {
  view = reply;
  clearProblem();
  document.body.classList.remove("empty");
  showVerdict(view);
  $("snippet").textContent = curl(api, view);
  $("copied").textContent = "";
  choose({});
}

function choose(change) {
  choices = { ...choices, ...change };
  const { answer, model, kind, chosen: before } = view;
  const [first, iterations] = [kind.first(answer), model.architecture.iterations];
  view.chosen = first !== null && (choices.chosen ?? Infinity) < kind.count(answer) ? choices.chosen : first;
  view.iteration = Math.min(choices.iteration ?? Infinity, iterations - 1);
  view.cell = choices.cell?.every((at, axis) => at < model.input_grid[axis]) ? choices.cell : null;
  document.body.classList.toggle("nothing-found", first === null);
  kind.show(view, choose);
  if (first === null) return;

  Object.assign($("iteration"), { max: iterations, value: view.iteration + 1 });
  $("iteration-text").textContent = `Iteration ${view.iteration + 1} of ${iterations}`;
  if (view.chosen !== before) poseEditor.show({ model, ...kind.pose(view), drawing: view.chosen === first && answer.reconstruction });
  if (!view.allInputs && kind.needsAllInputs(view)) answers.queue(question(true));
}

function open(picture) {
  pad.clear();
  opened = picture;
  choices = { ...NO_CHOICES, iteration: choices.iteration };
  clearProblem();
  ask();
}

const openFile = (file) => file && open({ name: file.name, file });

async function start() {
  try {
    const [listed, allowed] = await Promise.all([api.call("models"), api.call("explore/limits")]);
    models = [...listed.models.map((one) => ({ ...one, kind: classification })), ...listed.readers.map((one) => ({ ...one, kind: reading }))];
    limits = allowed;
  } catch (error) {
    if (error.code !== "unauthorized") setTimeout(start, RETRY_AFTER);
    return fail(error, "start");
  }
  clearProblem();
  $("key-form").hidden = true;
  $("model").replaceChildren(...models.map(({ name, kind, architecture }) =>
    html("option", { value: name }, `${name} (${kind === reading ? "whole numbers" : `softmax over ${architecture.softmax_over}`})`)));
  $("model").selectedIndex = Math.max(0, models.findIndex(({ name }) => name === remembered.model));
  const first = !remembered.model && currentModel().preprocess === "digit" ? await sample(4).catch(() => null) : null;
  if (!pad.strokes.length) opened ??= first;
  ask();
}

// For this tab alone. A visitor's own file cannot be kept.
window.addEventListener("pagehide", () => sessionStorage.setItem("explorer", JSON.stringify({
  model: currentModel()?.name,
  asSent: $("as-sent").checked,
  strokes: pad.strokes,
  opened: opened?.file ? null : opened,
  choices,
})));
$("samples").append(...Array.from("0123456789", (digit) => html(
  "button",
  { click: () => sample(digit).then(open, () => fail({ code: "unreachable" })) },
  html("img", { src: `explorer/samples/${digit}.png`, alt: `Sample ${digit}` }),
)));
$("pick").addEventListener("click", () => $("file").click());
$("file").addEventListener("change", ({ target }) => {
  openFile(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
$("clear").addEventListener("click", () => open(null));
$("error").addEventListener("click", () => clearProblem());
document.addEventListener("paste", (event) => openFile(event.clipboardData.files[0]));
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    try {
      if (type === "drop") openFile(droppedFile(event.dataTransfer));
    } catch (error) {
      fail(error);
    }
  });
}
for (const id of ["model", "as-sent"]) $(id).addEventListener("change", ask);
$("iteration").addEventListener("input", ({ target }) => choose({ iteration: target.valueAsNumber - 1 }));
$("support").addEventListener("keydown", (event) => {
  const cell = stepCell(view, event.key);
  if (!cell && event.key !== "Escape") return;
  event.preventDefault();
  choose({ cell });
});
$("copy-curl").addEventListener("click", () => copy(curl(api, view)));
$("copy-python").addEventListener("click", () => copy(python(api, view)));
$("save").addEventListener("click", () => save(bytes(view.picture), view.picture.name));
$("download").addEventListener("click", () => download(api, view).then(() => clearProblem("download"), (error) => fail(error, "download")));

useKey(api, start);
pad.strokes = remembered.strokes ?? [];
$("as-sent").checked = remembered.asSent ?? false;
empty(INVITATION);
start();
