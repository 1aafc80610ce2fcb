"""Using and reading a viewer's page that is open in a browser."""


def wait_until_ready(page):
    page.wait_for_function("() => 'viewer' in window")


def click(page, canvas, point):
    box = page.locator(canvas).bounding_box()
    page.mouse.click(box["x"] + point[0], box["y"] + point[1])


def place_of(page, name):
    script = "name => viewer.network.layout.places[viewer.run.names.indexOf(name)]"
    return page.evaluate(script, name)


def click_agent(page, name):
    place = place_of(page, name)
    click(page, "#network", (place["x"], place["y"]))


def picture(page, canvas):
    return page.evaluate("id => document.getElementById(id).toDataURL()", canvas)


def selected(page):
    return page.text_content("#inspector .title")


def table(page, name):
    """One of the inspector's tables, as each row's name and its cells: numbers, or else words."""
    rows = page.locator(f'.list[data-name="{name}"]').locator(".row, .field")
    cells = rows.evaluate_all("rows => rows.map(r => [...r.childNodes].map(c => c.textContent))")
    return {name: [_number(cell) for cell in rest] for name, *rest in cells}


def _number(cell):
    try:
        return float(cell)
    except ValueError:
        return cell
