// A page whose <main> has data-refresh fetches itself again after that many seconds, or says that it is out of date.
const main = document.querySelector("main");
const stale = document.querySelector("[data-stale]");
const PATIENCE_MS = 15000;

// What makes an element the same one in the next version of the page.
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  const title = node.matches("section") ? node.querySelector("h2")?.firstChild?.textContent : "";
  const link = node.matches("tr, li") ? node.querySelector("a")?.getAttribute("href") : "";
  const value = node.matches('option, [type="checkbox"], [type="radio"]') ? node.value : "";
  return [node.nodeName, title, link, value, ...["class", "name", "action"].map((name) => node.getAttribute(name))].join();
}

// Changes only what differs, so that typed text, focus, selection and scroll positions survive.
function patch(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const rest = [...old.childNodes].map((node) => ({ node, key: identity(node) }));
  for (const child of [...fresh.childNodes]) {
    const key = identity(child);
    // Text matches only in place. Looking further for it would discard the elements in between.
    const index = child instanceof Element ? rest.findIndex((each) => each.key === key) : rest[0]?.key === key ? 0 : -1;
    if (index < 0) {
      old.insertBefore(child, rest[0]?.node ?? null);
      continue;
    }
    for (const { node } of rest.splice(0, index)) node.remove();
    patch(rest.shift().node, child);
  }
  for (const { node } of rest) node.remove();
}

async function renew() {
  const answer = await fetch(location.href, { headers: { "X-Renewal": "1" }, signal: AbortSignal.timeout(PATIENCE_MS) });
  if (answer.status === 401) return "your session has ended. Reload to sign in";
  if (!answer.ok) return `the server answered ${answer.status}`;
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  // Not in the middle of a click, which could then land on another row.
  if (!main.querySelector(":active")) patch(main, page.querySelector("main"));
  document.dispatchEvent(new Event("renewed"));
}

const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
const shownAgain = () => new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));

while (main.dataset.refresh) {
  await pause(main.dataset.refresh);
  if (document.hidden) await shownAgain();
  const problem = await renew().catch(() => "the server does not answer");
  stale.textContent = problem ? `Not up to date: ${problem}.` : "";
  stale.hidden = !problem;
}
