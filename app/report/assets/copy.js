// A button that copies an element's text.

function copyOnClick(buttonId, textId) {
  const button = byId(buttonId);
  const title = button.textContent;
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(byId(textId).textContent);
      button.textContent = "Copied";
    } catch {
      // A browser can refuse the clipboard, as in a notebook's frame.
      getSelection().selectAllChildren(byId(textId));
      button.textContent = "Selected: press Ctrl+C";
    }
  };
  button.onblur = () => (button.textContent = title);
}
