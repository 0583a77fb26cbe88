// Light or dark: as the device is set, until the button #theme chooses the other.
// A plain script in the head, so that a dark page never flashes white.
{
  const device = matchMedia("(prefers-color-scheme: dark)");
  const usual = () => (device.matches ? "dark" : "light");
  const show = () => {
    document.documentElement.dataset.theme = localStorage.getItem("theme") ?? usual();
    dispatchEvent(new Event("themechange"));
  };
  addEventListener("click", ({ target }) => {
    if (target.id !== "theme") return;
    const other = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    if (other === usual()) localStorage.removeItem("theme");
    else localStorage.setItem("theme", other);
    show();
  });
  addEventListener("storage", show); // chosen in another tab
  device.addEventListener("change", show);
  show();
}
