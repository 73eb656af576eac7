
// The server does a double tap once. This only shows that the first was heard.
addEventListener("submit", (event) => event.target.setAttribute("aria-busy", "true"));
addEventListener("pageshow", () => {
  for (const form of document.querySelectorAll("form[aria-busy]")) form.removeAttribute("aria-busy");
});

for (const button of document.querySelectorAll("[data-copy]")) {
  const wording = button.textContent;
  button.hidden = !navigator.clipboard;
  button.addEventListener("click", async () => {
    const text = [...button.parentElement.querySelectorAll("pre")].map((part) => part.textContent).join("\n\n");
    button.textContent = await navigator.clipboard.writeText(text).then(() => "Copied", () => "Not copied");
    setTimeout(() => (button.textContent = wording), 2000);
  });
}
