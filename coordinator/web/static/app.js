// Pages work without this script. It keeps them current, filters as one types, and follows logs.
"use strict";

const main = document.querySelector("main");
const filter = document.getElementById("filter");
const log = document.getElementById("log");
const isStatic = "static" in document.body.dataset;
const sleep = (milliseconds) => new Promise((wake) => setTimeout(wake, milliseconds));
let latestRefresh = 0;

// refresh fetches the page again and swaps the parts that changed, keeping the keyboard's place.
async function refresh() {
  const mine = ++latestRefresh;
  const response = await fetch(location.href).catch(() => null);
  const good = response?.ok && !response.redirected;
  document.getElementById("offline").hidden = good;
  if (!good) return;
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
  if (mine !== latestRefresh) return;
  // A job that has ended, or has been started again, has other sections.
  if (Boolean(fresh.getElementById("log")?.dataset.follow) !== Boolean(log?.dataset.follow)) return location.reload();
  const pace = fresh.querySelector("main").dataset.live;
  if (pace) main.dataset.live = pace;
  else delete main.dataset.live;
  document.title = fresh.title;
  const causes = filter?.elements.cause;
  for (const {value} of fresh.getElementById("cause")?.options ?? []) {
    if (![...causes.options].some((option) => option.value === value)) causes.add(new Option(value));
  }
  for (const part of document.querySelectorAll("[data-part]")) {
    const next = fresh.getElementById(part.id);
    if (!next || next.innerHTML === part.innerHTML) continue;
    const place = [...part.querySelectorAll("a, button")].indexOf(document.activeElement);
    part.replaceChildren(...next.childNodes);
    part.querySelectorAll("a, button")[place]?.focus({preventScroll: true});
  }
}

async function stayCurrent() {
  for (let took = 0; ;) {
    // A page that is slow to make is asked for less often.
    await sleep(Math.max(1000 * (main.dataset.live ?? 2), Math.min(5 * took, 20000)));
    const start = performance.now();
    if (main.dataset.live && !document.hidden) await refresh().catch(() => {});
    took = performance.now() - start;
  }
}

// An exported site has every row, and no server to ask.
function hideRows() {
  const {q, status, cause, trait} = Object.fromEntries(new FormData(filter));
  const statuses = status === "failing" ? ["FAIL", "TIMEOUT", "UNVERIFIED"] : [status];
  const admits = ({dataset}) => (!status || statuses.includes(dataset.status)) && (!cause || cause === dataset.cause) &&
    (!trait || dataset.traits?.split(" ").includes(trait));
  for (const row of document.querySelectorAll("#grid tbody tr")) {
    row.hidden = !row.textContent.toLowerCase().includes(q.trim().toLowerCase()) || ![...row.querySelectorAll("td")].some(admits);
  }
}

function applyFilter(event) {
  event.preventDefault();
  if (isStatic) return hideRows();
  history.replaceState(null, "", "?" + new URLSearchParams(new FormData(filter)));
  clearTimeout(applyFilter.timer);
  applyFilter.timer = setTimeout(refresh, 150);
}

// follow asks for each piece of a log anew, so that a tab holds no connection and outlasts the server's restart.
async function follow(url) {
  const mostCharacters = 1 << 20;
  const decoder = new TextDecoder();
  for (let after = "", kept = 0; ;) {
    let text = "";
    try {
      const response = document.hidden ? null : await fetch(url + "?" + new URLSearchParams({after}));
      if (response?.ok) {
        text = decoder.decode(await response.arrayBuffer(), {stream: true});
        after = response.headers.get("Portyard-After");
      }
    } catch {
      // The header says that the page is not connected.
    }
    if (!text) {
      await sleep(1000);
      continue;
    }
    const atEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 20;
    log.append(text.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, ""));
    for (kept += log.lastChild.length; kept > mostCharacters && log.childNodes.length > 1; log.firstChild.remove()) {
      kept -= log.firstChild.length;
    }
    if (atEnd) log.scrollTop = log.scrollHeight;
  }
}

filter?.addEventListener("input", applyFilter);
filter?.addEventListener("submit", applyFilter);
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && filter && !event.target.matches("input, select")) {
    event.preventDefault();
    filter.elements.q.focus();
  }
});
document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

if (log?.dataset.follow) {
  follow(log.dataset.follow);
} else if (log) {
  const error = document.getElementById("first-error");
  log.scrollTop = error ? error.offsetTop - log.clientHeight / 2 : log.scrollHeight;
}
if (!isStatic) {
  stayCurrent();
} else if (filter) {
  filter.elements.trait.value = new URLSearchParams(location.search).get("trait") ?? "";
  hideRows();
}
