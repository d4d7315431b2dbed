// The page's state, and the events that change it. Every request runs in a `OneAtATime`, which a newer wish cancels.

import { showNoAnswer, showVerdict } from "./answer.js";
import { Api, OneAtATime } from "./api.js";
import { classification } from "./classification.js";
import { $, html } from "./dom.js";
import { arrays, copy, curl, python, save } from "./export.js";
import { askForKey, useKey } from "./key.js";
import { recall, remember } from "./memory.js";
import { Pad } from "./pad.js";
import { bytes, loaded, pasted, sample } from "./pictures.js";
import { PoseEditor } from "./pose.js";
import { checkFile, clearProblem, droppedFile, showProblem } from "./problems.js";
import { reading } from "./reading.js";
import { stepCell } from "./support.js";

const INVITATION = "Draw something, or choose a file.";
const RETRY_AFTER = 2000; // milliseconds
const WAITING = "waiting for the service…";

const remembered = recall("explorer") ?? {};
const api = new Api();
const answers = new OneAtATime((busy) => document.body.classList.toggle("stale", busy));
const [starts, downloads] = [new OneAtATime(), new OneAtATime()];
const poseEditor = new PoseEditor(api);
const pad = new Pad($("pad"), () => {
  if (opened) answers.cancel(); // an earlier stroke's answer is worth waiting for, but not another picture's
  change(null);
  answers.queue(question(subjectNow()));
});
let models = [];
let limits = null;
let opened = remembered.opened ?? null; // the picture, unless that is the drawing
let iteration = remembered.iteration ?? null; // the last, unless one was chosen
// The class or character, the cell and the zoom. They hold for this picture, while its answers offer the same `among`.
let choices = remembered.choices ?? {};
let view = null; // the answer on show, with what it is about and the choices that apply to it

const currentModel = () => models[$("model").selectedIndex];

function change(picture) {
  opened = picture;
  choices = {};
}

function fail(error, from, retry) {
  if (error.code === "unauthorized") askForKey(api, from);
  else showProblem(error, from, retry);
}

function empty(text) {
  view = null;
  poseEditor.clear();
  document.body.classList.add("empty");
  showNoAnswer(text);
}

// What an answer is about. The drawing is taken only when its turn comes, since most strokes never get one.
function subjectNow() {
  const model = currentModel();
  const parameters = { model: model?.name, ...(model?.preprocess === "digit" && $("as-sent").checked && { preprocess: "resize" }) };
  return { model, kind: model?.kind, parameters, picture: opened };
}

// A file may be large, so it gets all its inputs at once, and is never sent twice.
function question(subject, allInputs = Boolean(subject.picture?.file)) {
  return async (signal) => {
    subject.picture ??= pad.strokes.length ? pad.picture() : null;
    if (!subject.model || !subject.picture) return () => empty(INVITATION);
    const onSent = (share) => ($("progress").textContent = share < 1 ? `${Math.floor(100 * share)}% uploaded…` : WAITING);
    onSent(1);
    try {
      subject.picture = await loaded(api, subject.picture, signal);
      if (subject.picture.file) await checkFile(subject.picture.file, limits);
      const parameters = { ...subject.parameters, all_inputs: allInputs };
      const reply = await api.call("explore", { parameters, body: bytes(subject.picture), signal, onSent });
      return () => show(subject, { ...reply, allInputs });
    } catch (error) {
      return () => {
        empty(`No answer for ${subject.picture.name}.`);
        fail(error, "answer", ask);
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
  pad.configure({ wide: model.kind === reading, lightInk: !$("as-sent-hint").hidden });
  if (view && view.kind !== model.kind) empty(""); // it would be laid out as the other kind
  document.body.classList.toggle("reader", model.kind === reading);
  answers.replace(question(subjectNow()));
}

// More detail of the subject on show leaves alone what the visitor did with it.
function show(subject, reply) {
  const isNew = subject !== view?.subject;
  view = { ...(isNew ? subject : view), ...reply, subject };
  if (isNew) {
    clearProblem();
    document.body.classList.remove("empty");
    showVerdict(view);
    $("snippet").textContent = curl(api, view);
    $("copied").textContent = "";
    const among = JSON.stringify([view.kind.options(view.answer), view.model.input_grid]);
    if (choices.among !== among) choices = { among };
  }
  choose({});
}

function choose(wanted) {
  choices = { ...choices, ...wanted };
  const { answer, model, kind, chosen: before } = view;
  const [first, iterations] = [kind.first(answer), model.architecture.iterations];
  view.chosen = first === null ? null : choices.chosen ?? first;
  view.iteration = Math.min(iteration ?? Infinity, iterations - 1);
  Object.assign(view, { cell: choices.cell ?? null, whole: choices.whole ?? false });
  document.body.classList.toggle("nothing-found", first === null);
  kind.show(view, choose);
  if (first === null) return poseEditor.clear();

  Object.assign($("iteration"), { max: iterations, value: view.iteration + 1 });
  $("iteration-text").textContent = `Iteration ${view.iteration + 1} of ${iterations}`;
  if (view.chosen !== before) poseEditor.show({ model, ...kind.pose(view), drawing: view.chosen === first && answer.reconstruction });
  if (!view.allInputs && kind.needsAllInputs(view)) answers.offer(question(view.subject, true));
}

function open(picture) {
  pad.clear();
  change(picture);
  clearProblem();
  ask();
}

const openFile = (file) => file && open({ name: file.name, file });

function download(subject) {
  downloads.replace(async (signal) => {
    try {
      if (subject.picture.file) await checkFile(subject.picture.file, limits);
      const archive = await arrays(api, subject, signal);
      return () => save(archive, `${subject.kind.route}.npz`);
    } catch (error) {
      return () => fail(error, "download", () => download(subject));
    }
  });
}

function begin([listed, allowed]) {
  const before = currentModel()?.name ?? remembered.model;
  models = [...listed.models.map((one) => ({ ...one, kind: classification })), ...listed.readers.map((one) => ({ ...one, kind: reading }))];
  limits = allowed;
  clearProblem();
  $("key-form").hidden = true;
  $("model").replaceChildren(...models.map(({ name, kind, architecture }) =>
    html("option", { value: name }, `${name} (${kind === reading ? "whole numbers" : `softmax over ${architecture.softmax_over}`})`)));
  $("model").selectedIndex = Math.max(0, models.findIndex(({ name }) => name === before));
  if (!before && !pad.strokes.length && currentModel().preprocess === "digit") opened ??= sample(4);
  ask();
}

function start() {
  starts.replace((signal) => Promise.all(["models", "explore/limits"].map((route) => api.call(route, { signal }))).then(
    (replies) => () => begin(replies),
    (error) => () => {
      if (error.code !== "unauthorized") setTimeout(start, RETRY_AFTER);
      fail(error, "start");
    },
  ));
}

// A visitor's own file cannot be kept.
window.addEventListener("pagehide", () => remember("explorer", {
  model: currentModel()?.name,
  asSent: $("as-sent").checked,
  strokes: pad.strokes,
  iteration,
  ...(!opened?.file && { opened, choices }),
}));
$("samples").append(...Array.from("0123456789", (digit) =>
  html("button", { click: () => open(sample(digit)) }, html("img", { src: `explorer/samples/${digit}.png`, alt: `Sample ${digit}` }))));
$("pick").addEventListener("click", () => $("file").click());
$("file").addEventListener("change", ({ target }) => {
  openFile(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
$("clear").addEventListener("click", () => open(null));
document.addEventListener("paste", ({ clipboardData: { files: [file] } }) => file && open(pasted(file)));
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    try {
      if (type === "drop") openFile(droppedFile(event.dataTransfer));
    } catch (error) {
      fail(error, "answer");
    }
  });
}
for (const id of ["model", "as-sent"]) $(id).addEventListener("change", ask);
$("iteration").addEventListener("input", ({ target }) => {
  iteration = target.valueAsNumber - 1;
  choose({});
});
$("support").addEventListener("keydown", (event) => {
  const cell = stepCell(view, event.key);
  if (!cell && event.key !== "Escape") return;
  event.preventDefault();
  choose({ cell });
});
$("copy-curl").addEventListener("click", () => copy(curl(api, view)));
$("copy-python").addEventListener("click", () => copy(python(api, view)));
$("save").addEventListener("click", () => save(bytes(view.picture), view.picture.name));
$("download").addEventListener("click", () => download(view.subject));

useKey(api, start);
pad.strokes = remembered.strokes ?? [];
$("as-sent").checked = remembered.asSent ?? false;
empty(INVITATION);
start();
