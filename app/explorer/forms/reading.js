// Sends the stack to the service a file at a time, and hands on each page as it is read.

import { checkFile } from "../problems.js";
import { fieldsCsv } from "./csv.js";

const RETRIES = 5;
const RETRY_AFTER = 2000; // milliseconds
const FAULTS_OF_A_FILE = [undefined, "no_image", "damaged_image", "unsupported_format", "too_large"];

// Each scan is `{ path, file }`. A file that cannot be read becomes a row, and any other problem ends the reading.
export async function readScan(api, { path, file }, { reference, fields, model, limits, signal }, onPage) {
  const ids = new Map(fields.map(({ name, id }) => [name, id]));
  const body = new FormData();
  body.append("fields", fieldsCsv(fields));
  body.append("reference", reference.file);
  body.append("file", file);
  const add = ({ page, pages, detail, fields: read = {}, picture }) => {
    const readings = Object.entries(read).map(([name, { text, status, reason, confidence, corners }]) =>
      [ids.get(name), { text, status, reason, confidence, corners }]);
    const place = { id: `${path}/${file.size}/${page}`, path, number: page, isAlone: pages === 1 };
    onPage({ ...place, error: detail, readings: Object.fromEntries(readings) }, picture, pages);
  };
  // The reply is one JSON document, of which each page has a line.
  const onLine = (line) => /^,?\{"page"/.test(line) && add(JSON.parse(line.replace(/^,/, "")));
  for (let attempt = 1; ; attempt += 1) {
    try {
      await checkFile(file, { ...limits, bytes: limits.bytes - reference.file.size });
      return await api.call("explore/form", { parameters: { model }, body, signal, onLine });
    } catch (error) {
      if (FAULTS_OF_A_FILE.includes(error.code)) return add({ page: 1, pages: 1, detail: error.message || "the file is too large" });
      if (error.code !== "overloaded" || attempt === RETRIES) throw error;
      await new Promise((resolve) => setTimeout(resolve, RETRY_AFTER * attempt));
    }
  }
}

// The files of a drop, and those in its folders, in the order of their names.
export async function droppedScans({ items }) {
  const scans = [];
  const visit = async (entry) => {
    if (entry.name.startsWith(".")) return;
    if (entry.isFile) return void scans.push({ path: entry.fullPath.slice(1), file: await new Promise((...ends) => entry.file(...ends)) });
    const reader = entry.createReader();
    for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length;) await Promise.all(some.map(visit));
  };
  await Promise.all([...items].filter(({ kind }) => kind === "file").map((item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? visit(entry) : scans.push({ path: file.name, file });
  }));
  return scans.sort((a, b) => a.path.localeCompare(b.path, undefined, { numeric: true }));
}
