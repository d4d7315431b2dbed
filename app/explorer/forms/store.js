// What outlasts a reload, in the browser's IndexedDB. Each page and each correction is an entry of its own.

const settled = (request) => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});
const startingWith = (prefix) => IDBKeyRange.bound(prefix, `${prefix}\uffff`);

export class Store {
  #database = null;
  #unsaved = new Map(); // what the browser would not take, for as long as the page is open

  constructor(onFailure) {
    this.onFailure = onFailure;
  }

  async open() {
    try {
      const request = indexedDB.open("capsnet-forms");
      request.onupgradeneeded = () => request.result.createObjectStore("entries");
      this.#database = await settled(request);
    } catch {
      this.onFailure();
    }
  }

  #entries(mode) {
    return this.#database?.transaction("entries", mode).objectStore("entries");
  }

  async get(key) {
    return this.#unsaved.get(key) ?? (this.#database && (await settled(this.#entries().get(key))));
  }

  async all(prefix) {
    return this.#database ? settled(this.#entries().getAll(startingWith(prefix))) : [];
  }

  put(key, value) {
    const entries = this.#entries("readwrite");
    this.#unsaved.set(key, value);
    if (!entries) return;
    entries.transaction.oncomplete = () => this.#unsaved.delete(key);
    entries.transaction.onabort = this.onFailure;
    entries.put(value, key);
    entries.transaction.commit();
  }

  async remove(prefix) {
    if (this.#database) await settled(this.#entries("readwrite").delete(startingWith(prefix)));
  }
}
