package browser

import (
	"testing"

	"github.com/go-rod/rod/lib/input"
)

func TestConsole(t *testing.T) {
	d := startDev(t)
	b := openTab(t, d.link)
	b.awaitText("greetings", "Every object is ready.")

	t.Log("the first key leads to the content")
	must(t, b.Keyboard.Type(input.Tab))
	b.await("document.activeElement.innerText === 'Skip to the content'")

	t.Log("a page changes without a reload, and keeps the focus")
	b.value("window.isSamePage = true")
	b.value("[...document.links].find((a) => a.innerText === 'greetings').focus()")
	d.kubectl("tenant-b", "patch", "greeting/hello", "--type=merge", `--patch={"spec": {"lifecycle": {"version": "9.0.0"}}}`)
	b.awaitText("NoSuchVersion", "passed")
	b.await("window.isSamePage && document.activeElement.innerText === 'greetings'")
	b.value("document.activeElement.blur()")
	b.checkLooks("overview")

	t.Log("a search survives a reload and the back button")
	b.follow("Tenants")
	b.checkLooks("tenants")
	b.value("document.querySelector('[name=q]').focus()")
	must(t, b.InsertText("tenant-a"))
	must(t, b.Keyboard.Type(input.Enter))
	b.awaitText("1 tenant.")
	must(t, b.Reload())
	b.follow("root:tenant-a")
	b.checkLooks("tenant")
	must(t, b.NavigateBack())
	b.await("document.querySelector('[name=q]').value === 'tenant-a'")

	t.Log("a rollout halts, and says who has failed and what to run")
	d.kubectl("provider", "apply", "--filename=testdata/greetings.yaml")
	b.follow("Rollouts")
	b.awaitText("Halted", "canary", "rollout undo greetings")
	b.await("document.querySelector('progress')")
	b.checkLooks("rollouts")

	t.Log("the failed instance's graph shows which resource is not ready")
	b.follow("root:tenant-a")
	b.value("[...document.links].find((a) => a.href.includes('/greetings/')).click()")
	b.await("document.querySelectorAll('.edge').length === 2 && document.querySelector('.node.busy .id').textContent === 'envelope'")
	b.checkLooks("object")

	t.Log("what a tenant writes stays text")
	const markup = "<img src=x onerror=alert(1)>"
	d.kubectl("tenant-a", "patch", "greeting/hello", "--subresource=status", "--type=json",
		`--patch=[{"op": "add", "path": "/status/conditions/-", "value": {"type": "Own", "status": "True", "reason": "Own",
			"lastTransitionTime": "2026-01-01T00:00:00Z", "message": "`+markup+`"}}]`)
	b.awaitText(markup)
	b.await("!document.querySelector('main img')")

	t.Log("providers have pages of their own")
	b.follow("Capacity")
	b.awaitText("small")
	b.checkLooks("capacity")
	b.follow("Teams")
	b.awaitText("tenant-b")
	b.checkLooks("teams")

	t.Log("a page says when it is no longer updated")
	d.stop()
	b.awaitText("The console does not answer")
}
