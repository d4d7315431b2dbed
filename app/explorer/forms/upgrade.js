// Brings a browser's database to the layout that store.js describes. It is one transaction, so a failure changes nothing.

import { contentOf, newId } from "./ids.js";

export const VERSION = 2;

export function upgrade(transaction, oldVersion) {
  const entries = oldVersion ? transaction.objectStore("entries") : transaction.db.createObjectStore("entries");
  const large = transaction.db.createObjectStore("large");
  const [keys, values] = [entries.getAllKeys(), entries.getAll()];
  values.onsuccess = () => {
    entries.clear();
    if (keys.result.length) fromVersion1(new Map(keys.result.map((key, index) => [key, values.result[index]])), entries, large);
  };
}

// Version 1 had one stack: reference, fields, stack/page/PAGE, stack/picture/PAGE and stack/check/PAGE/FIELD.
function fromVersion1(old, entries, large) {
  const [id, reference, fields] = [newId(), old.get("reference"), old.get("fields") ?? []];
  const pages = [...old].filter(([key]) => key.startsWith("stack/page/")).map(([, page]) => page).sort((a, b) => a.order - b.order);
  const created = pages[0]?.order ?? Date.now();
  entries.put({ id, form: id, reference: reference?.name, name: pages[0]?.path, created, opened: created }, `about/${id}`);
  if (reference) large.put(reference, `${id}/reference`);
  fields.forEach((field, order) => entries.put({ ...field, order }, `${id}/field/${field.id}`));
  for (const page of pages) {
    const [picture, readings] = [old.get(`stack/picture/${page.id}`), {}];
    for (const { id: field, box, digits, decimals } of fields) {
      if (page.readings[field]) readings[field] = { ...page.readings[field], box, digits, decimals };
      const check = old.get(`stack/check/${page.id}/${field}`);
      if (check) entries.put({ text: check.text, box, typed: check.draft === check.text ? undefined : check.draft }, `${id}/check/${page.id}/${field}`);
    }
    entries.put({ ...page, content: picture && contentOf(picture), readings }, `${id}/page/${page.id}`);
    if (picture) large.put(picture, `${id}/picture/${page.id}`);
  }
}
