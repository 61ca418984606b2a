// The messages between the page library and the Rust code in ../src/page.

interface TextMatch {
  how: 'equals' | 'contains' | 'starts' | 'ends' | 'matches';
  value: string;
  flags: string;
}

type Filter =
  | { pseudo: 'has_text' | 'text'; text: TextMatch }
  | { pseudo: 'has_words'; words: string }
  | { pseudo: 'visible' | 'scope' }
  | { pseudo: 'has' | 'is' | 'not'; list: Complex[] }
  | { pseudo: 'nth_match'; list: Complex[]; index: number };

interface Compound {
  combinator: '>' | '+' | '~' | null;
  css: string;
  filters: Filter[];
}

type Complex = Compound[];
type FuzzyKind = 'clickable' | 'field' | 'checkable' | 'element';

type Part =
  | { engine: 'css'; list: Complex[] }
  | { engine: 'xpath'; path: string }
  | { engine: 'text' | 'label'; text: TextMatch }
  | { engine: 'attribute'; name: string; text: TextMatch }
  | { engine: 'role'; role: string; name: TextMatch | null; states: [string, string][]; hidden: boolean }
  | { engine: 'nth'; index: number }
  | { engine: 'visible'; visible: boolean }
  | { engine: 'ref'; id: number }
  | { engine: 'fuzzy'; kind: FuzzyKind | 'button' | 'link'; text: string };

type Scope = Document | Element;

interface Point {
  x: number;
  y: number;
}

/** One look at the page. `wait` is "not yet", and `fail` is "never". */
type Verdict =
  | { ok: unknown }
  | { wait: { why: string; seen?: string; missing?: boolean } }
  | { several: { count: number; shown: string[] } }
  | { enter: { owner: number; parts: number; description?: TargetDescription } }
  | { fail: string }
  | 'stale';

/** An operation on whatever a selector matches. It is tried again until it stops saying `wait`. */
interface Attempt {
  parts: Part[];
  op: string;
  args: any;
  /** Takes the first of several matches. */
  first: boolean;
  /** If given, the result describes the element for the recorder. `part_texts` has the source text of each of `parts`. */
  describe: { part_texts: string[]; known_values: string[] } | null;
  /** Also returns what the page shows, and what tells the element from others. */
  remember: 'page' | 'element' | null;
  wait_ms: number;
}

interface Look {
  verdict: Verdict;
  description?: TargetDescription;
  sighting?: { glance: Glance; element?: Fingerprint };
}

/** The target of a step, as ../src/page/recorder.rs documents it. */
interface TargetDescription {
  selectors: string[];
  name: string;
  is_new: boolean;
  is_sign_out?: boolean;
  field?: FieldDescription;
  region?: { may_match_several: boolean; is_changed: boolean; is_choice: boolean };
}

interface FieldDescription {
  kind: 'name' | 'text' | 'password' | 'new_password' | 'other';
  max_length: number | null;
}

interface Glance {
  url: string;
  lines: string[];
  is_cut: boolean;
}

interface Fingerprint {
  role: string;
  tag: string;
  name: string;
  attributes: Record<string, string>;
  classes: string[];
  path: string;
  line: number | null;
  disabled: boolean;
  around: string[];
  in_row: boolean;
}

type Operation = (matches: Element[], args: any) => Verdict | Promise<Verdict>;

interface Outline {
  role: string;
  name: string;
  marks: string[];
  children: (Outline | string)[];
  /** The handle of an iframe, whose content belongs here. */
  frame?: number;
}

/** Depth, text, and the handle of the iframe on this line. */
type Line = [number, string, number | null];

/** Number, role and name. */
type Ref = [number, string, string];

declare var rehearse: { call(request: string): Promise<string>; element(handle: number): Element | undefined };
