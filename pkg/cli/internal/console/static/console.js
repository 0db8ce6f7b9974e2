// Keeps the page current. It asks the console for the same URL again, and replaces the parts that have changed.
"use strict";

const pollPeriod = 2000;
const requestTimeout = 10000;

function replace(part, next) {
  const selection = getSelection();
  const isBeingCopied = !selection.isCollapsed && part.contains(selection.anchorNode);
  if (!next || next.innerHTML === part.innerHTML || isBeingCopied) {
    return;
  }

  // The keyboard's focus and the graph's position survive.
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  const scrollLeft = part.querySelector(".graph")?.scrollLeft;
  part.replaceChildren(...next.childNodes);
  part.querySelector(".graph")?.scrollTo(scrollLeft, 0);
  if (focused) {
    const isSame = (element) => element.getAttribute("href") === focused.getAttribute("href");
    [...part.querySelectorAll("a, [tabindex]")].find(isSame)?.focus({ preventScroll: true });
  }
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(requestTimeout) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!page.getElementById("content")) {
    throw new Error("the answer is not a page of the console");
  }
  for (const part of document.querySelectorAll("[data-live]")) {
    replace(part, page.getElementById(part.id));
  }
}

async function poll() {
  if (!document.hidden) {
    const isOffline = await refresh().then(() => false, () => true);
    document.getElementById("offline").hidden = !isOffline;
  }
  setTimeout(poll, pollPeriod);
}

setTimeout(poll, pollPeriod);
