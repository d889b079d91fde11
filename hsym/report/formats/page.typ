#set page(paper: "a4", margin: 25mm, numbering: "1")
#set text(font: ("New Computer Modern", "New Computer Modern Math"), size: 11pt, lang: "en")
#set par(justify: true, leading: 0.6em, spacing: 1em)
#set list(indent: 0.8em, spacing: 0.9em)
#show regex("--[a-z]*"): option => box(text(ligatures: false, option))
#show heading: set block(above: 1.5em, below: 0.9em)
#show heading: set par(justify: false)
#show heading.where(level: 1): set text(size: 14pt)
#show heading.where(level: 2): set text(size: 12pt)

#let opening(title, subtitle) = align(center, block(below: 2em, {
  set par(justify: false)
  par(text(size: 17pt, title))
  par(subtitle)
}))

#let words(string) = math.class("normal", math.op(string))

#let leading(body) = block(width: 100%, sticky: true, par(body))

#let note(body) = block(spacing: 1.3em, pad(x: 2.5em, text(size: 10pt, par(body))))

#let shrunk(body, room) = context {
  let width = measure(body).width
  if width > room { scale(room / width * 100%, reflow: true, box(width: width + 1pt, body)) } else { body }
}

#let displayed(tag, flush, body) = block(width: 100%, above: 1.1em, below: 1.1em, breakable: false, grid(
  columns: (if flush { 1em } else { 1fr }, auto, 1fr), align: (left, center, right + horizon),
  [], shrunk(body, if tag == "" { 450pt } else { 400pt }), box(width: 0pt, align(right, box(width: 40pt, tag))),
))

#let kept-whole(body) = block(spacing: 1.4em, layout(room => {
  block(width: 100%, breakable: measure(body, width: room.width).height > 300pt, body)
}))

#let ruled(caption, widths, ..cells) = kept-whole(align(center, {
  set text(size: 10pt)
  let (cells, count) = (cells.pos(), widths.len())
  if caption != none { block(sticky: true, align(left, caption)) }
  set par(justify: false)
  table(
    columns: widths.map(width => width + 2.6%), align: left, inset: (x: 5.5pt, y: 4pt), stroke: none,
    table.header(table.hline(stroke: 0.8pt), ..cells.slice(0, count), table.hline(stroke: 0.5pt)),
    ..cells.slice(count).map(cell => table.cell(breakable: false, cell)), table.hline(stroke: 0.8pt),
  )
}))

#let listing(source) = pad(left: 1em, text(size: 10pt, raw(source, block: true)))

#let polyline(pen, first, ..rest) = {
  let at(point) = (point.at(0) * 1pt, point.at(1) * 1pt)
  place(top + left, curve(stroke: (..pen, join: "round"), curve.move(at(first)), ..rest.pos().map(p => curve.line(at(p)))))
}

#let label-at(x, y, side, body) = place(
  top + left, dx: x - if side == left { 0pt } else if side == right { 400pt } else { 200pt }, dy: y - 10pt,
  box(width: 400pt, height: 20pt, align(side + horizon, text(size: 9pt, body))),
)

#let panels(caption, body) = block(width: 100%, breakable: false, spacing: 1.4em, align(center, {
  par(justify: false, body)
  block(align(left, text(size: 10pt, caption)))
}))
