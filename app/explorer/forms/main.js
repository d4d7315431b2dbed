// Joins the parts of the page. Whatever changes the store, in this tab or another, ends in `show`.

import { Api } from "../api.js";
import { $, html } from "../dom.js";
import { save } from "../export.js";
import { askForKey, useKey } from "../key.js";
import { checkFile, clearProblem, showProblem } from "../problems.js";
import { Checking } from "./checking.js";
import { fieldsCsv, tableCsv } from "./csv.js";
import { droppedScans, listed, Reading } from "./reading.js";
import { openStack, Stacks } from "./stacks.js";
import { Store } from "./store.js";
import { Table } from "./table.js";
import { Tracing } from "./tracing.js";
import { counted } from "./values.js";

const RETRY_AFTER = 2000; // milliseconds

// The service's own words name the file's fault or the field's, which is what a visitor needs here.
function fail(error, from = "form") {
  if (error.code === "unauthorized") askForKey(api, from);
  else showProblem(error.message && error.code !== "overloaded" ? new Error(error.message) : error, from);
}

const attempt = (action) => async (...values) => {
  clearProblem();
  try {
    await action(...values);
  } catch (error) {
    fail(error);
  }
};

const api = new Api();
const store = new Store(() => ($("not-kept").hidden = false));
await store.open(() => fail(new Error("another tab still shows the previous version of this page. Close it, and your work will open here"), "upgrade"));
clearProblem("upgrade");
const stack = await openStack(store, () => fail(new Error("that stack was deleted, or is kept by another browser")));
const reading = new Reading(api, stack, show);
const stacks = new Stacks(stack, attempt, () => reading.stop());
const tracing = new Tracing(stack);
const table = new Table(stack, (cell) => checking.open(cell));
const checking = new Checking(stack, table);

function show() {
  stack.refresh();
  const { reference, fields, pages, unfinished, cells, steps, undone } = stack;
  document.body.classList.toggle("has-reference", Boolean(reference));
  document.body.classList.toggle("has-rows", pages.length + unfinished.length > 0);
  $("traced").textContent = reference ? `${counted(fields.length, "field")} on ${reference.name}` : "";
  $("save-fields").disabled = !fields.length;
  $("pick-stack").disabled = !(reference && fields.length);
  $("pick-stack").textContent = pages.length ? "Add scans" : "Choose scans";
  const advice = pages.length ? "Added scans join these rows. For another table, choose New stack." : "Or drop images, PDFs, TIFFs or folders anywhere.";
  $("how-to-read").textContent = $("pick-stack").disabled ? "Trace the fields first." : advice;
  $("stop").hidden = !reading.isRunning;
  $("unfinished").hidden = reading.isRunning || !unfinished.length;
  $("unfinished-files").textContent = listed(unfinished.map(({ path, done, pages: all }) => (done ? `${path}, after page ${done} of ${all}` : path)));
  $("outdated").hidden = reading.isRunning || !cells.some(({ page, isCurrent, status }) => !page.error && !isCurrent && status !== "checked");
  $("undo").hidden = !steps.length;
  $("redo").hidden = !undone.length;
  $("undo").textContent = `Undo ${steps.at(-1)?.label}`;
  for (const part of [stacks, tracing, table]) part.show();
  checking.refresh();
}

async function openReference(file) {
  await checkFile(file, reading.limits);
  const picture = await api.call("explore/page", { body: file.slice() });
  // A copy, since the file itself cannot be read again once it is moved.
  await stacks.startForm({ name: file.name, file: await file.arrayBuffer(), picture });
}

// Resolves to whether the boxes can be used unseen.
async function loadFields(file) {
  if (!stack.reference) throw new Error("open the reference first, and then load its boxes");
  return tracing.load(await api.call("explore/fields", { body: file.slice() }));
}

function read(scans) {
  if (!stack.fields.length) throw new Error("trace the fields first");
  fieldsCsv(stack); // throws if a field is wrong
  $("trace-card").open = false;
  return reading.read(scans);
}

// A CSV holds the boxes. One page is the reference if there is none yet, or if it was dropped on an untraced one.
async function drop(dropped, isOnSheet) {
  const scans = (await dropped).filter(({ path }) => !/\.csv$/i.test(path));
  const boxes = (await dropped).find((scan) => !scans.includes(scan) && !scan.path.includes("/"));
  if (!stack.reference && scans.length > 1) throw new Error("open one page as the reference first, and then drop the stack");
  if (scans.length === 1 && (!stack.reference || (isOnSheet && !boxes && !stack.fields.length))) await openReference(scans.pop().file);
  if ((!boxes || (await loadFields(boxes.file))) && scans.length) await read(scans);
}

function reverse(isRedo) {
  const cell = isRedo ? stack.redo() : stack.undo();
  if (cell) checking.open(cell);
}

async function start() {
  try {
    const [{ readers }, limits] = await Promise.all([api.call("models"), api.call("explore/limits")]);
    reading.limits = limits;
    $("model").replaceChildren(...readers.map(({ name }) => html("option", {}, name)));
    $("key-form").hidden = true;
    clearProblem("start");
    if (!readers.length) fail(new Error("this service has no reader: start it with one, as in “capsnet serve numbers”"));
  } catch (error) {
    if (error.code !== "unauthorized") setTimeout(start, RETRY_AFTER);
    fail(error, "start");
  }
}

const onClick = (button, action) => $(button).addEventListener("click", attempt(action));

function onFiles(buttons, input, action) {
  for (const button of buttons) onClick(button, () => $(input).click());
  $(input).addEventListener("change", ({ target }) => {
    if (target.files.length) attempt(action)(...target.files);
    target.value = ""; // so that the same file can be chosen again
  });
}

onFiles(["pick-reference", "new-form"], "reference-file", openReference);
onFiles(["pick-fields"], "fields-file", loadFields);
onFiles(["pick-stack"], "stack-files", (...files) => read(files.map((file) => ({ path: file.name, file }))));
onClick("save-fields", () => save(fieldsCsv(stack), "fields.csv"));
onClick("download", () => save(tableCsv(stack), "table.csv"));
onClick("stop", () => reading.stop());
onClick("leave-out", () => stack.remove("unfinished", stack.unfinished, "leaving files out"));
onClick("undo", () => reverse(false));
onClick("redo", () => reverse(true));
document.addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey) || event.key?.toLowerCase() !== "z" || event.target === $("key")) return;
  event.preventDefault();
  attempt(reverse)(event.shiftKey);
});
for (const type of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") attempt(drop)(droppedScans(event.dataTransfer), $("trace-card").contains(event.target));
  });
}
// A tab that the browser has put to sleep hears nothing from the others.
document.addEventListener("visibilitychange", () => document.hidden || store.load());
window.addEventListener("beforeunload", (event) => (reading.isRunning || store.hasUnsaved) && event.preventDefault());

$("trace-card").open = !stack.pages.length;
store.onChange = show;
show();
useKey(api, start);
await start();
document.body.classList.add("ready");
