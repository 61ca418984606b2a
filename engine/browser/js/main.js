// The library's entry point: runs one request and, while the answer is "not yet", waits for the page to change.

/** The operations on exactly one element. @type {Record<string, (element: Element, args: any) => Verdict | Promise<Verdict>>} */
const ON_ONE = {
  point: pointerTarget,
  focus: focusElement,
  type: prepareTyping,
  select: prepareSelecting,
  check: prepareChecking,
  upload: prepareUpload,
  text: checkText,
  value: checkValue,
  attribute: checkAttribute,
  state: checkState,
  outline: snapshot,
  area: elementArea,
  visible: (element) => checkAnyVisible([element], { negate: false }),
  hold: (element) => ({ ok: handles.idOf(element) }),
  frame: (element) =>
    isFrame(element) ? { ok: handles.idOf(element) } : { fail: `${preview(element)} is not an iframe` },
  read: (element, args) => ({ ok: readElement(element, args) }),
};

/** The operations on any number of matches. @type {Record<string, Operation>} */
const ON_ALL = {
  any_visible: checkAnyVisible,
  any_text: checkAnyText,
  count: checkCount,
  areas: (matches, args) => ({ ok: matches.map((element) => areaOf(element, args)) }),
  read_all: (matches, args) => ({ ok: matches.map((element) => readElement(element, args)) }),
  counted: (matches) => ({ ok: matches.length }),
  document: (_, args) => checkDocument(args),
  inventory: () => ({ ok: inventory() }),
  url: () => ({ ok: location.href }),
  title: () => ({ ok: document.title }),
  source: () => ({ ok: withPasswordsSeen(document.documentElement).outerHTML }),
  readable_html: () => ({ ok: readableHtml() }),
  survey: (_, args) => ({ ok: survey(args) }),
  snapshot: (_, args) => snapshot(undefined, args),
};

/** @param {Attempt} request @returns {Promise<Look>} */
async function look(request) {
  const { parts, op, args, first, describe, remember } = request;
  labelIndex.clear();
  const { matches, used } = locate(parts);
  const entering = used < parts.length;
  const onAll = entering ? undefined : ON_ALL[op];
  if (matches.length > 1 && !first && !onAll) {
    const shown = matches
      .slice(0, 5)
      .map((element) => `${selectorFor(element)}${isVisible(element) ? '' : ' (hidden)'}`);
    return { verdict: { several: { count: matches.length, shown } } };
  }
  const [element] = matches;
  const mistaken = onAll && !element && op !== 'survey' && unknownTag(parts);
  if (mistaken)
    return {
      verdict: {
        fail: `<${mistaken}> is not an HTML element, so this could never match; to find text, write text=${mistaken}`,
      },
    };
  if (entering)
    return {
      verdict: {
        enter: {
          owner: handles.idOf(element),
          parts: used,
          description: describe ? describeTarget(element, request, used) : undefined,
        },
      },
    };
  if (!onAll && !element) return { verdict: { wait: { why: 'nothing matches', missing: true } } };
  const isDescribed = describe !== null && matches.length === 1;
  const isReading = op in READING_OPERATIONS;
  // The target of an action is described first, because focusing a field can change its name.
  let description = isDescribed && !isReading ? describeTarget(element, request, used) : undefined;
  const verdict = await (onAll ? onAll(matches, args) : ON_ONE[op](element, args));
  const isDone = typeof verdict === 'object' && 'ok' in verdict;
  if (describe && isReading && isDone) {
    const isAboutOneElement =
      isDescribed && !(op === 'any_visible' && args.negate) && op !== 'counted' && op !== 'read_all';
    description = isAboutOneElement ? describeTarget(element, request, used) : describeRefScope(request);
  }
  if (describe && isDone && op !== 'snapshot') changeLog.stepTime = performance.now();
  return {
    verdict,
    description,
    sighting: remember && isDone ? sighting(remember === 'element' ? element : undefined) : undefined,
  };
}

/** @param {Attempt} request @returns {Promise<Look>} */
async function attempt(request) {
  const end = performance.now() + request.wait_ms;
  for (;;) {
    const started = performance.now();
    let result;
    try {
      result = await look(request);
    } catch (error) {
      return {
        verdict: error instanceof Stale ? 'stale' : { fail: error instanceof Error ? error.message : String(error) },
      };
    }
    const now = performance.now();
    if (typeof result.verdict === 'string' || !('wait' in result.verdict) || now >= end) return result;
    // Styles, values and shadow roots change without a mutation here, so the wait is short. On a large page that never
    // rests, the pause leaves the app half of the time.
    await nextChange(Math.min(30, end - now));
    if (now - started > 5) await pause(now - started);
  }
}

/** Everything that is done once, without waiting. @type {Record<string, (args: any) => unknown>} */
const METHODS = {
  attempt,
  drawn,
  click_outcome: clickOutcome,
  next_task: nextTask,
  outlast_timers: outlastTimers,
  lift: liftPoint,
  pick: pickValue,
  select: selectOptions,
  veil: veilSecrets,
  unveil,
  whereabouts: () => ({ title: document.title, contentSize: document.documentElement.outerHTML.length }),
  web_storage: () => ({ origin, local: Object.entries(localStorage), session: Object.entries(sessionStorage) }),
  read_storage: readStorage,
  write_storage: writeStorage,
  focus_is_password: () => isPassword(focusedElement() ?? document.documentElement),
  selectors_of: ({ handle }) => findSelectors(handles.get(handle) ?? document.documentElement, { ownText: 'any' }),
  page_state: readPageState,
  next_selection_input: getNextSelectionInput,
  is_popup_left_open: isPopupLeftOpen,
  force_click: ({ handle }) =>
    handles.get(handle)?.dispatchEvent(new MouseEvent('click', { bubbles: true, cancelable: true, composed: true })),
  scroll: ({ handle, x, y }) => {
    const element = handles.get(handle);
    element?.scrollIntoView({ block: 'center', inline: 'center', behavior: 'instant' });
    const box = closestRendered(
      element ?? null,
      (each) => /auto|scroll/.test(getComputedStyle(each).overflow) && each !== document.body,
    );
    (box ?? window).scrollBy({ left: x, top: y, behavior: 'instant' });
    stir();
  },
  read_back: readBack,
  ...REMOTE_METHODS,
};

listen();
new MutationObserver(stir).observe(document, { subtree: true, attributeFilter: ['style'] });
new MutationObserver((changes) =>
  changes.forEach(({ target, oldValue }) => oldValue === 'password' && passwordFields.add(target)),
).observe(document, { subtree: true, attributeFilter: ['type'], attributeOldValue: true });

window.rehearse = {
  /** @param {number} handle */
  element: (handle) => handles.get(handle),
  /** @param {string} request */
  async call(request) {
    const { method, args, test_id_attribute: attribute } = JSON.parse(request);
    setTestIdAttribute(attribute);
    // A guard is for the input that directly follows its call. One that a cancelled step left must not swallow more.
    if (!['read_back', 'click_outcome'].includes(method) && !(method in REMOTE_METHODS))
      expectedClick = expectedTyping = null;
    const value = (await METHODS[method](args)) ?? null;
    const passwords = [...passwordsSeen];
    passwordsSeen.clear();
    // A lone surrogate is not text that the other side could read.
    return JSON.stringify({ value, passwords }).replace(/\\\\|\\ud[89a-f][\da-f]{2}/g, (found) =>
      found.length > 2 ? '\ufffd' : found,
    );
  },
};
