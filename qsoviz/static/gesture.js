// Bokeh's own events don't say which spectrum was on screen, so a tap or a drag is relayed with it.
export default ({plot, relay}, gesture) => {
  const box = gesture.geometry
  if (box && box.type != "rect") return
  const [action, value] = box ? ["drag", `${box.x0} ${box.x1}`] : ["mark", `${gesture.x}`]
  relay.tags = [action, value, ...plot.tags, performance.now()]
}
