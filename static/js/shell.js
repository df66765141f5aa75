// The header that every page shares, and the bar of a tab that presents or follows.

import { following, hosting, presenting, takenOver } from "headscope/classroom/roles.js";
import { currentTheme, DARK } from "headscope/ui/theme.js";

document.querySelector("#theme")?.addEventListener("click", () => {
  const theme = currentTheme() === DARK ? "light" : "dark";
  document.documentElement.dataset.theme = theme;
  localStorage.setItem("headscope.theme", theme);
});

const lectern = () => import("headscope/classroom/lectern.js");
document.querySelector("#present")?.addEventListener("click", async () => (await lectern()).present(true));

if (following.get()) import("headscope/classroom/follower.js");
else if (presenting.get() || hosting.get() || takenOver.get()) lectern();
