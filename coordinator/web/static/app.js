// Pages work without this script. It keeps them current, filters as one types, and follows logs.
"use strict";

const main = document.querySelector("main");
const filter = document.getElementById("filter");
const log = document.getElementById("log");
const isStatic = "static" in document.body.dataset;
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
  const live = "live" in fresh.querySelector("main").dataset;
  if (!live && log?.dataset.follow) return location.reload();
  main.toggleAttribute("data-live", live);
  for (const part of document.querySelectorAll("[data-part]")) {
    const next = fresh.getElementById(part.id);
    if (!next || next.innerHTML === part.innerHTML) continue;
    const place = [...part.querySelectorAll("a, button")].indexOf(document.activeElement);
    part.replaceChildren(...next.childNodes);
    part.querySelectorAll("a, button")[place]?.focus({preventScroll: true});
  }
}

async function stayCurrent() {
  if ("live" in main.dataset && !document.hidden) await refresh().catch(() => {});
  setTimeout(stayCurrent, 2000);
}

// An exported site has every row, and no server to ask.
function hideRows() {
  const {q, status, cause} = Object.fromEntries(new FormData(filter));
  const statuses = status === "failing" ? ["FAIL", "TIMEOUT", "UNVERIFIED"] : [status];
  const admits = ({dataset}) => (!status || statuses.includes(dataset.status)) && (!cause || cause === dataset.cause);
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

async function follow(url) {
  const mostCharacters = 1 << 20;
  const reader = (await fetch(url)).body.pipeThrough(new TextDecoderStream()).getReader();
  let kept = 0;
  for (let piece; !(piece = await reader.read()).done;) {
    const atEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 20;
    log.append(piece.value.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, ""));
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
  follow(log.dataset.follow).catch(() => log.append("\n[the connection was lost: reload the page]"));
} else if (log) {
  const error = document.getElementById("first-error");
  log.scrollTop = error ? error.offsetTop - log.clientHeight / 2 : log.scrollHeight;
}
if (!isStatic) setTimeout(stayCurrent, 2000);
