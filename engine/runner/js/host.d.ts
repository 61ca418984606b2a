/** What ../src/explore/script.rs gives the sandbox. It is the only way out. */
declare const host: {
  /** Runs a step. Both the request and the reply are JSON text. */
  step(request: string): string;
  /** Sends a `Report` as JSON text. */
  report(json: string): void;
  /** How many steps have been asked for. */
  commands(): number;
  log(line: string): void;
  /** The steps that plain English stands for, as JSON. It throws if that is not understood. */
  english(text: string): string;
  /** The message for a command that does not exist. */
  unknown(name: string, known: string[]): string;
  /** Returns `code` with its call sites marked, or undefined if it reads nothing from the page. */
  instrument(code: string): string | undefined;
  /** Returns a value of the placeholder `${{name}}`. */
  generate(name: string): string;
  /** Returns the normalized URL. It throws if `url` is invalid. */
  parseUrl(url: string, base: string | undefined): string;
  getUrlComponent(url: string, component: string): string;
  /** Returns the changed URL. */
  setUrlComponent(url: string, component: string, value: string): string;
  parseQuery(query: string): string[][];
  formatQuery(pairs: string[][]): string;
};
