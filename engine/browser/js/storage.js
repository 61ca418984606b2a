// An origin's local, session and IndexedDB storage as JSON, for a saved login.

/**
 * @typedef {{ name: string, keyPath: string | string[], unique: boolean, multiEntry: boolean }} SavedIndex
 * @typedef {{ name: string, keyPath: string | string[] | null, autoIncrement: boolean, indexes: SavedIndex[], rows: unknown[][] }} SavedStore
 * @typedef {{ local: string[][], session: string[][], databases: { name: string, version: number, stores: SavedStore[] }[], lost: string[] }} SavedStorage
 */

/** @template T @param {IDBRequest<T>} request @returns {Promise<T>} */
function resultOf(request) {
  return new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** A stored value as JSON that keeps its type. @param {any} value @param {Set<string>} lost @returns {unknown} */
function pack(value, lost) {
  if (value === null || typeof value !== 'object') return typeof value === 'bigint' ? ['BigInt', String(value)] : value;
  const kind = Object.prototype.toString.call(value).slice(8, -1);
  if (kind === 'Date') return [kind, value.getTime()];
  if (kind === 'ArrayBuffer' || kind === 'Uint8Array') return [kind, [...new Uint8Array(value)]];
  if (kind === 'Array' || kind === 'Set' || kind === 'Map') return [kind, [...value].map((item) => pack(item, lost))];
  if (kind === 'Object') return [kind, Object.entries(value).map((entry) => pack(entry, lost))];
  lost.add(kind);
  return null;
}

/** @param {any} packed @returns {any} */
function unpack(packed) {
  if (!Array.isArray(packed)) return packed;
  const [kind, content] = packed;
  switch (kind) {
    case 'BigInt':
      return BigInt(content);
    case 'Date':
      return new Date(content);
    case 'ArrayBuffer':
      return new Uint8Array(content).buffer;
    case 'Uint8Array':
      return new Uint8Array(content);
    case 'Set':
      return new Set(content.map(unpack));
    case 'Map':
      return new Map(content.map(unpack));
    case 'Object':
      return Object.fromEntries(content.map(unpack));
    default:
      return content.map(unpack);
  }
}

/** @returns {Promise<SavedStorage>} `lost` names the kinds of value, such as CryptoKey, that cannot be saved. */
async function readStorage() {
  /** @type {Set<string>} */
  const lost = new Set();
  /** @param {IDBObjectStore} store @returns {Promise<SavedStore>} */
  const readStore = async (store) => {
    const indexes = [...store.indexNames]
      .map((name) => store.index(name))
      .map(({ name, keyPath, unique, multiEntry }) => ({ name, keyPath, unique, multiEntry }));
    const [keys, values] = await Promise.all([resultOf(store.getAllKeys()), resultOf(store.getAll())]);
    const rows = keys.map((key, index) => [pack(key, lost), pack(values[index], lost)]);
    return { name: store.name, keyPath: store.keyPath, autoIncrement: store.autoIncrement, indexes, rows };
  };
  const databases = await Promise.all(
    (await indexedDB.databases()).map(async ({ name = '' }) => {
      const database = await resultOf(indexedDB.open(name));
      const stores = await Promise.all(
        [...database.objectStoreNames].map((store) => readStore(database.transaction(store).objectStore(store))),
      );
      database.close();
      return { name, version: database.version, stores };
    }),
  );
  return { local: Object.entries(localStorage), session: Object.entries(sessionStorage), databases, lost: [...lost] };
}

/** Replaces the origin's storage. @param {SavedStorage} saved */
async function writeStorage({ local, session, databases }) {
  for (const [storage, entries] of /** @type {const} */ ([
    [localStorage, local],
    [sessionStorage, session],
  ])) {
    storage.clear();
    for (const [key, value] of entries) storage.setItem(key, value);
  }
  for (const { name = '' } of await indexedDB.databases()) await resultOf(indexedDB.deleteDatabase(name));
  for (const { name, version, stores } of databases) {
    const opening = indexedDB.open(name, version);
    opening.onupgradeneeded = () => {
      for (const { name: storeName, keyPath, autoIncrement, indexes, rows } of stores) {
        const store = opening.result.createObjectStore(storeName, { keyPath, autoIncrement });
        for (const index of indexes) store.createIndex(index.name, index.keyPath, index);
        for (const [key, value] of rows) store.put(unpack(value), keyPath === null ? unpack(key) : undefined);
      }
    };
    (await resultOf(opening)).close();
  }
}
