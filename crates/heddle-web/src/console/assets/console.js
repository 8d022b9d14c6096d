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
      target.form?.requestSubmit(target.form.querySelector("button"));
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
 * @param {Element} live
 * @returns {Promise<boolean>} Whether the manager answered with this page.
 */
async function refresh(live) {
  try {
    const reply = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) });
    const page = new DOMParser().parseFromString(await reply.text(), "text/html");
    const fresh = page.getElementById("live");
    if (!fresh) return false;
    const focused = document.activeElement?.getAttribute("href");
    const hadFocus = live.contains(document.activeElement);
    showLocalTimes(fresh);
    update(live, fresh);
    // Rows move, and the keyboard must stay on the link that it was on.
    if (hadFocus && focused && document.activeElement?.getAttribute("href") !== focused) {
      const links = [...live.querySelectorAll("a")];
      links.find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
    }
    return true;
  } catch {
    return false;
  }
}

/** @returns {Promise<void>} */
async function keepUpToDate() {
  const live = document.getElementById("live");
  while (live) {
    await new Promise((resume) => setTimeout(resume, REFRESH_MS));
    // Text that is selected is about to be copied.
    if (document.hidden || getSelection()?.isCollapsed === false) continue;
    document.getElementById("stale")?.toggleAttribute("hidden", await refresh(live));
  }
}

carrySessionKey();
document.addEventListener("DOMContentLoaded", () => {
  offerThemes();
  showLocalTimes(document);
  makeTabs();
  helpForms();
  void keepUpToDate();
});
