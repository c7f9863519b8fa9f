// What a reader of the open report sees, and what would keep them from reading it.
async () => {
  const faults = [], labels = [], titles = [];
  const root = document.documentElement;
  document.querySelectorAll("details").forEach((details) => (details.open = true));
  if (root.scrollWidth > root.clientWidth) faults.push("the page scrolls sideways");
  if (document.querySelector("script")) faults.push("the page has a script");
  const lead_top = document.images[0].getBoundingClientRect().top;
  const text = document.body.innerText;

  const colouredPixels = (image) => {
    const context = new OffscreenCanvas(image.width, image.height).getContext("2d");
    context.drawImage(image, 0, 0, image.width, image.height);
    const { data } = context.getImageData(0, 0, image.width, image.height);
    let count = 0;
    for (let at = 0; at < data.length; at += 4) count += Math.abs(data[at] - data[at + 2]) > 30;
    return count;
  };
  const overlap = (a, b) =>
    Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1 &&
    Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) > 4;

  for (const image of [...document.images].filter((one) => one.checkVisibility())) {
    const fault = (what) => faults.push(`${image.alt}: ${what}`);
    titles.push(image.alt);
    if (!image.naturalWidth || colouredPixels(image) < 12) {
      fault("not drawn");
      continue;
    }
    // The same drawing as elements, so that its text can be measured.
    const bytes = Uint8Array.from(atob(image.src.split(",")[1]), (letter) => letter.charCodeAt(0));
    const source = new TextDecoder().decode(bytes);
    const svg = new DOMParser().parseFromString(source, "image/svg+xml").documentElement;
    svg.style.cssText = `width: ${image.width}px; height: ${image.height}px`;
    image.replaceWith(svg);
    const frame = svg.getBoundingClientRect(), zoom = frame.width / svg.viewBox.baseVal.width;
    const boxes = [];
    for (const label of svg.querySelectorAll("text")) {
      const box = label.getBoundingClientRect(), words = label.textContent;
      labels.push(words);
      if (parseFloat(getComputedStyle(label).fontSize) * zoom < 9.5) fault(`${words} is too small`);
      const beyond = [frame.left - box.left, box.right - frame.right, frame.top - box.top];
      if (Math.max(...beyond, box.bottom - frame.bottom) > 2) fault(`${words} is cut off`);
      if (boxes.some((other) => overlap(box, other))) fault(`${words} overlaps other text`);
      boxes.push(box);
    }
  }
  return { faults, labels, titles, text, lead_top };
}
