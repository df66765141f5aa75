import { finished } from "headscope/learn/progress.js";

// On pageshow, since Back may bring this page out of the browser's cache.
addEventListener("pageshow", () => {
  for (const item of document.querySelectorAll("li"))
    item.classList.toggle("done", finished.get().includes(item.dataset.progress ?? ""));
});
