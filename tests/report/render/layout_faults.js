// Every way in which the page, as laid out now, hides or collides its text.
() => {
  const faults = [];
  const visible = (element) => element.getBoundingClientRect().width > 0;
  const root = document.documentElement;
  if (root.scrollWidth > root.clientWidth) faults.push("the page scrolls sideways");

  // A text box is taller than its letters, so neighbouring lines touch without colliding.
  const inked = (text) => {
    const { left, right, top, bottom, width, height } = text.getBoundingClientRect();
    const upright = Math.abs(text.getCTM().b) < 0.01;
    const [x, y] = upright ? [0, 0.17 * height] : [0.17 * width, 0];
    return { left: left + x, right: right - x, top: top + y, bottom: bottom - y, text: text.textContent };
  };
  for (const svg of [...document.querySelectorAll(".chart svg")].filter(visible)) {
    const frame = svg.getBoundingClientRect();
    const labels = [...svg.querySelectorAll("text")].map(inked);
    labels.forEach((a, place) => {
      if (a.left < frame.left || a.right > frame.right || a.top < frame.top || a.bottom > frame.bottom)
        faults.push(`clipped: ${a.text}`);
      for (const b of labels.slice(place + 1))
        if (a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom)
          faults.push(`overlapping: ${a.text} | ${b.text}`);
    });
    const scale = frame.width / svg.viewBox.baseVal.width;
    if (9 * scale < 8.5) faults.push(`too small to read: ${svg.parentElement.ariaLabel}`);
  }
  for (const box of [...document.querySelectorAll("td, th, dd, dt, li, p, pre, h1")].filter(visible))
    if (box.scrollWidth > box.clientWidth + 1) faults.push(`overflowing: ${box.textContent}`);
  for (const box of [...document.querySelectorAll(".scroll, nav")].filter(visible))
    if (box.scrollWidth > box.clientWidth + 1) faults.push(`cut off: ${box.textContent.trim().slice(0, 60)}`);
  return faults;
}
