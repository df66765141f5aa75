// The header that every page shares.

import { currentTheme, DARK } from "headscope/ui/theme.js";

document.querySelector("#theme")?.addEventListener("click", () => {
  const theme = currentTheme() === DARK ? "light" : "dark";
  document.documentElement.dataset.theme = theme;
  localStorage.setItem("headscope.theme", theme);
});
