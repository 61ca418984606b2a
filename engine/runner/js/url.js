// `URL` and `URLSearchParams`, which QuickJS lacks. The host's URL library does all parsing and encoding.

const URL_COMPONENTS = [
  'href',
  'origin',
  'protocol',
  'username',
  'password',
  'host',
  'hostname',
  'port',
  'pathname',
  'search',
  'hash',
];

class SandboxUrlSearchParams {
  /** @type {string[][]} */
  #pairs;
  /** @type {(query: string) => void} */
  #onChange;

  /** @param {string | Record<string, unknown> | Iterable<unknown[]>} init @param {(query: string) => void} onChange */
  constructor(init = '', onChange = () => {}) {
    if (typeof init === 'string') this.#pairs = host.parseQuery(init.replace(/^\?/, ''));
    else this.#pairs = (Symbol.iterator in init ? [...init] : Object.entries(init)).map((pair) => pair.map(String));
    this.#onChange = onChange;
  }

  /** @param {string[][]} pairs */
  #update(pairs) {
    this.#pairs = pairs;
    this.#onChange(this.toString());
  }

  get size() {
    return this.#pairs.length;
  }

  /** @param {string} name */
  getAll(name) {
    return this.#pairs.filter(([key]) => key === name).map(([, value]) => value);
  }

  /** @param {string} name */
  get(name) {
    return this.getAll(name)[0] ?? null;
  }

  /** @param {string} name @param {string} [value] */
  has(name, value) {
    return this.getAll(name).some((each) => value === undefined || each === value);
  }

  /** @param {string} name @param {unknown} value */
  append(name, value) {
    this.#update([...this.#pairs, [name, String(value)]]);
  }

  /** @param {string} name @param {string} [value] */
  delete(name, value) {
    this.#update(this.#pairs.filter(([key, each]) => key !== name || (value !== undefined && each !== value)));
  }

  /** @param {string} name @param {unknown} value */
  set(name, value) {
    const index = this.#pairs.findIndex(([key]) => key === name);
    const others = this.#pairs.filter(([key]) => key !== name);
    this.#update(others.toSpliced(index < 0 ? others.length : index, 0, [name, String(value)]));
  }

  sort() {
    this.#update(this.#pairs.toSorted(([first], [second]) => Number(first > second) - Number(first < second)));
  }

  /** @param {(value: string, name: string, params: this) => void} callback */
  forEach(callback) {
    for (const [name, value] of this.#pairs) callback(value, name, this);
  }

  entries() {
    return this.#pairs.map((pair) => [...pair]).values();
  }

  keys() {
    return this.#pairs.map(([name]) => name).values();
  }

  values() {
    return this.#pairs.map(([, value]) => value).values();
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  toString() {
    return host.formatQuery(this.#pairs);
  }
}

class SandboxUrl {
  #href;

  /** @param {unknown} url @param {unknown} [base] */
  constructor(url, base) {
    this.#href = host.parseUrl(String(url), base === undefined ? undefined : String(base));
  }

  static {
    for (const component of URL_COMPONENTS) {
      Object.defineProperty(this.prototype, component, {
        /** @this {SandboxUrl} */
        get() {
          return host.getUrlComponent(this.#href, component);
        },
        /** @this {SandboxUrl} @param {unknown} value */
        set(value) {
          this.#href = host.setUrlComponent(this.#href, component, String(value));
        },
      });
    }
  }

  /** @param {unknown} url @param {unknown} [base] */
  static parse(url, base) {
    try {
      return new SandboxUrl(url, base);
    } catch {
      return null;
    }
  }

  /** @param {unknown} url @param {unknown} [base] */
  static canParse(url, base) {
    return SandboxUrl.parse(url, base) !== null;
  }

  get searchParams() {
    return new SandboxUrlSearchParams(host.getUrlComponent(this.#href, 'search'), (query) => {
      this.#href = host.setUrlComponent(this.#href, 'search', query);
    });
  }

  toString() {
    return this.#href;
  }

  toJSON() {
    return this.#href;
  }
}
