// The header that every page shares, and the bar of a tab that presents or follows.

import { following, hosting, presenting, takenOver } from "headscope/classroom/tab-state.js";
import { scrollWithin } from "headscope/ui/scroll.js";
import { currentTheme, DARK } from "headscope/ui/theme.js";

// On a phone the links scroll sideways.
const here = document.querySelector(".masthead nav [aria-current]");
if (here?.parentElement) scrollWithin(here.parentElement, here);

document.querySelector("#theme")?.addEventListener("click", () => {
  const theme = currentTheme() === DARK ? "light" : "dark";
  document.documentElement.dataset.theme = theme;
  localStorage.setItem("headscope.theme", theme);
});

const loadPresenter = () => import("headscope/classroom/presenter.js");
document
  .querySelector("#present")
  ?.addEventListener("click", async () => (await loadPresenter()).present(true));

if (following.get()) import("headscope/classroom/follower.js");
else if (presenting.get() || hosting.get() || takenOver.get()) loadPresenter();
