// What the pages do beyond plain HTML: themes, tabs, local times, and keeping themselves up to date.

const REFRESH_MS = 3000;
const PATIENCE_MS = 20000;
const THEME_KEY = "heddle-theme";
const SESSION_KEY = "session-key";
const THEMES = ["auto", "light", "dark"];

/** @type {string} */
let theme = localStorage.getItem(THEME_KEY) ?? "auto";
// This runs before the page is drawn, so the other theme never flashes.
document.documentElement.dataset.theme = theme;

/**
 * An edit takes the key that came with the sign-in. Unlike the cookie, it stays with this origin.
 * @returns {void}
 */
function carrySessionKey() {
  const given = new URLSearchParams(location.hash.slice(1)).get(SESSION_KEY);
  if (given) {
    localStorage.setItem(SESSION_KEY, given);
    history.replaceState(null, "", location.pathname);
  }
  document.addEventListener("formdata", (event) => {
    const isPosted = event.target instanceof Element && event.target.matches("[method=post]");
    if (isPosted && event instanceof FormDataEvent) {
      event.formData.set(SESSION_KEY, localStorage.getItem(SESSION_KEY) ?? "");
    }
  });
}

/** @returns {void} */
function offerThemes() {
  const button = document.getElementById("theme");
  if (!button) return;
  button.textContent = `Theme: ${theme}`;
  button.hidden = false;
  button.addEventListener("click", () => {
    theme = THEMES[(THEMES.indexOf(theme) + 1) % THEMES.length] ?? "auto";
    localStorage.setItem(THEME_KEY, theme);
    document.documentElement.dataset.theme = theme;
    button.textContent = `Theme: ${theme}`;
  });
}

/**
 * @param {ParentNode} part
 * @returns {void}
 */
function showLocalTimes(part) {
  const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
  for (const time of part.querySelectorAll("time")) {
    time.title = time.textContent;
    time.textContent = format.format(new Date(time.dateTime));
  }
}

/**
 * Shows the one panel that the address names. Without the script they all show.
 * @returns {void}
 */
function makeTabs() {
  const tabs = [...(document.querySelector("[data-tabs]")?.querySelectorAll("a") ?? [])];
  /** @type {(chosen: HTMLAnchorElement) => void} */
  const show = (chosen) => {
    for (const tab of tabs) {
      tab.ariaCurrent = tab === chosen ? "page" : null;
      document.getElementById(tab.hash.slice(1))?.toggleAttribute("hidden", tab !== chosen);
    }
  };
  /** @type {() => void} */
  const follow = () => {
    const chosen = tabs.find((tab) => tab.hash === location.hash) ?? tabs[0];
    if (!chosen) return;
    show(chosen);
    scrollTo(0, 0);
    const next = document.querySelector("input[name=next]");
    if (next instanceof HTMLInputElement) next.value = location.pathname + location.hash;
  };
  for (const tab of tabs) {
    tab.addEventListener("click", (event) => {
      event.preventDefault();
      history.replaceState(null, "", tab.hash);
      follow();
    });
  }
  addEventListener("hashchange", follow);
  follow();
}

/** @returns {void} */
function helpForms() {
  document.addEventListener("submit", (event) => {
    const question = event.target instanceof HTMLElement && event.target.dataset.confirm;
    if (question && !confirm(question)) event.preventDefault();
  });
  document.addEventListener("change", ({ target }) => {
    if (target instanceof HTMLInputElement && "submits" in target.dataset) {
      target.form?.requestSubmit(target.form.querySelector("button[name=review]"));
    }
  });
  document.addEventListener("keydown", (event) => {
    const isTyping = document.activeElement?.matches("input, select, textarea");
    const search = document.getElementById("search");
    if (event.key === "/" && search && !isTyping) {
      event.preventDefault();
      search.focus();
    }
  });
  const back = document.getElementById("back");
  back?.toggleAttribute("hidden", history.length < 2);
  back?.addEventListener("click", () => history.back());
}

/**
 * Asks before a page is left on which settings have been typed and not saved.
 * @returns {void}
 */
function guardEdits() {
  const form = document.getElementById("edits");
  if (!(form instanceof HTMLFormElement)) return;
  /** @type {() => string} */
  const typed = () => JSON.stringify([...new FormData(form)].filter(([name]) => name !== "next"));
  const saved = typed();
  let isSending = false;
  // Discarding a draft asks its own question.
  document.addEventListener("submit", (event) => {
    isSending = !event.defaultPrevented && ["edits", "discard"].includes(idOf(event.target));
  });
  addEventListener("pageshow", () => {
    isSending = false;
  });
  addEventListener("beforeunload", (event) => {
    if (!isSending && typed() !== saved) event.preventDefault();
  });
}

/**
 * @param {EventTarget | null} target
 * @returns {string}
 */
function idOf(target) {
  return target instanceof Element ? (target.getAttribute("id") ?? "") : "";
}

/**
 * A page that Back has brought out of the browser's memory must show the filters that its rows are of.
 * @returns {void}
 */
function resetFilters() {
  for (const form of document.forms) if (form.role === "search") form.reset();
}

/**
 * What tells a row from the others, whatever its figures are.
 * @param {Element} row
 * @returns {string}
 */
function keyOf(row) {
  return row.getAttribute("data-key") ?? row.querySelector("a")?.getAttribute("href") ?? "";
}

/**
 * The rows under the pointer get their new figures, but none comes, goes or moves.
 * @param {Element} live
 * @param {Element} fresh
 * @returns {boolean} Whether that has held a change back.
 */
function holdRows(live, fresh) {
  const bodies = [...live.querySelectorAll("tbody")];
  const place = bodies.findIndex((body) => body.matches(":hover"));
  const [old, now] = [bodies[place], fresh.querySelectorAll("tbody")[place]];
  if (!old) return false;
  const news = new Map([...(now?.rows ?? [])].map((row) => [keyOf(row), row]));
  if (now && [...old.rows].map(keyOf).join() === [...now.rows].map(keyOf).join()) return false;
  for (const row of old.rows) {
    const own = news.get(keyOf(row));
    if (own) update(row, own);
  }
  return true;
}

/**
 * The logs that show their last line, and so are to go on showing it.
 * @param {ParentNode} part
 * @returns {Element[]}
 */
function followedLogs(part) {
  const all = [...part.querySelectorAll("[data-follows]")];
  return all.filter((log) => log.scrollTop + log.clientHeight >= log.scrollHeight - 4);
}

/**
 * @param {Iterable<Element>} logs
 * @returns {void}
 */
function showEnds(logs) {
  for (const log of logs) log.scrollTop = log.scrollHeight;
}

/**
 * Makes `old` like `fresh`, and keeps each node that is in both, with its focus and scrolling.
 * @param {Element} old
 * @param {Element} fresh
 * @returns {void}
 */
function update(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const [olds, news] = [[...old.childNodes], [...fresh.childNodes]];
  news.forEach((node, index) => {
    const own = olds[index];
    if (!own) old.append(node);
    else if (own.isEqualNode(node)) return;
    else if (own instanceof Element && node instanceof Element && own.tagName === node.tagName) {
      update(own, node);
    } else own.replaceWith(node);
  });
  for (const extra of olds.slice(news.length)) extra.remove();
}

/**
 * Updates the page, and leaves the keyboard, the pointer and the logs' scrolling where they are.
 * @param {Element} live
 * @param {Element} fresh
 * @returns {void}
 */
function replace(live, fresh) {
  const focused = live.contains(document.activeElement) && document.activeElement?.getAttribute("href");
  const pointed = live.querySelector("tr:hover");
  const top = pointed?.getBoundingClientRect().top ?? 0;
  const [known, followed] = [[...live.querySelectorAll("[data-follows]")], followedLogs(live)];
  update(live, fresh);
  if (pointed?.isConnected) scrollBy(0, pointed.getBoundingClientRect().top - top);
  const logs = [...live.querySelectorAll("[data-follows]")];
  showEnds(logs.filter((log) => followed.includes(log) || !known.includes(log)));
  if (focused && document.activeElement?.getAttribute("href") !== focused) {
    const links = [...live.querySelectorAll("a")];
    links.find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
  }
}

/**
 * @param {Element} live
 * @returns {Promise<string>} Why the page is not up to date, if it is not.
 */
async function refresh(live) {
  // Text that is selected is about to be copied.
  const isSelecting = () => getSelection()?.isCollapsed === false;
  const paused = "Updates are paused while text is selected.";
  if (isSelecting()) return paused;
  let text = "";
  try {
    text = await (await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) })).text();
  } catch {
    return "The manager does not answer, so this page may be out of date.";
  }
  const page = new DOMParser().parseFromString(text, "text/html");
  const fresh = page.getElementById("live");
  if (!fresh) {
    const why = page.querySelector("main [role=alert]")?.textContent ?? text.slice(0, 200);
    return `This page can no longer be updated. ${why}`;
  }
  if (isSelecting()) return paused;
  showLocalTimes(fresh);
  if (holdRows(live, fresh)) return "The rows stay in place while you point at them.";
  replace(live, fresh);
  return "";
}

/** @returns {Promise<void>} */
async function keepUpToDate() {
  const [live, status] = [document.getElementById("live"), document.getElementById("status")];
  while (live && status && !live.hasAttribute("data-ended")) {
    await new Promise((resume) => setTimeout(resume, REFRESH_MS));
    if (document.hidden) continue;
    const why = await refresh(live);
    if (status.textContent !== why) status.textContent = why;
    status.hidden = !why;
  }
}

carrySessionKey();
document.addEventListener("DOMContentLoaded", () => {
  offerThemes();
  showLocalTimes(document);
  makeTabs();
  helpForms();
  guardEdits();
  showEnds(document.querySelectorAll("[data-follows]"));
  addEventListener("pageshow", (event) => event.persisted && resetFilters());
  void keepUpToDate();
});
