package browser

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-rod/rod"
	"github.com/go-rod/rod/lib/launcher"
	"github.com/go-rod/rod/lib/proto"
)

const (
	waitTimeout  = 2 * time.Minute
	desktopWidth = 1280
	phoneWidth   = 390
)

var screenshots = flag.String("screenshots", "", "`folder` for a picture of each page, in both themes and at both widths")

// A tab is the one page of a Chromium.
type tab struct {
	*rod.Page
	t *testing.T

	mu sync.Mutex
	// complaints are the script's exceptions, the violations of the content security policy, and requests to elsewhere.
	complaints []string
}

func openTab(t *testing.T, link string) *tab {
	t.Helper()
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Fatalf("%v; install Debian's package chromium", err)
	}
	// Leakless would run a prebuilt helper program.
	// Chromium's sandbox does not work for root. The resolver rule keeps Chromium from contacting its makers.
	process := launcher.New().Bin(chromium).Leakless(false).UserDataDir(t.TempDir()).NoSandbox(os.Getuid() == 0).
		Set("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1").Set("no-proxy-server").Set("disable-component-update").Set("hide-scrollbars")
	controlURL, err := process.Launch()
	must(t, err)
	t.Cleanup(func() {
		process.Kill()
		process.Cleanup()
	})
	browser := rod.New().Context(t.Context()).ControlURL(controlURL).NoDefaultDevice()
	must(t, browser.Connect())
	page, err := browser.Page(proto.TargetCreateTarget{})
	must(t, err)

	b := &tab{Page: page, t: t}
	go page.EachEvent(
		func(e *proto.RuntimeExceptionThrown) { b.complain(true, e.ExceptionDetails.Text) },
		func(e *proto.LogEntryAdded) {
			b.complain(e.Entry.Source == proto.LogLogEntrySourceSecurity, e.Entry.Text)
		},
		func(e *proto.NetworkRequestWillBeSent) {
			b.complain(!strings.HasPrefix(e.Request.URL, link), e.Request.URL)
		},
	)()
	t.Cleanup(func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		if len(b.complaints) > 0 {
			t.Errorf("the browser has complained: %q", b.complaints)
		}
	})
	b.emulate("light", desktopWidth)
	must(t, page.Navigate(link))
	return b
}

func (b *tab) complain(isFault bool, text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if isFault {
		b.complaints = append(b.complaints, text)
	}
}

func (b *tab) emulate(theme string, width int) {
	b.t.Helper()
	must(b.t, proto.EmulationSetEmulatedMedia{Features: []*proto.EmulationMediaFeature{{Name: "prefers-color-scheme", Value: theme}}}.Call(b))
	must(b.t, b.SetViewport(&proto.EmulationSetDeviceMetricsOverride{Width: width, Height: 800}))
}

// value returns that of a JavaScript expression, as text.
func (b *tab) value(expression string) string {
	b.t.Helper()
	result, err := b.Eval("() => String(" + expression + ")")
	must(b.t, err)
	return result.Value.Str()
}

// await waits until a JavaScript expression is true.
func (b *tab) await(format string, args ...any) {
	b.t.Helper()
	expression := fmt.Sprintf(format, args...)
	for deadline := time.Now().Add(waitTimeout); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		// An expression fails while the next page is being loaded.
		result, err := b.Eval("() => document.readyState === 'complete' && Boolean(" + expression + ")")
		if err == nil && result.Value.Bool() {
			return
		}
	}
	b.t.Fatalf("%s is not true on this page:\n%s", expression, b.value("document.body.innerText"))
}

func (b *tab) awaitText(parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		b.await("document.body.innerText.includes(%q)", part)
	}
}

// follow follows the link that has a text, which is also how the next page's heading starts.
func (b *tab) follow(text string) {
	b.t.Helper()
	link := fmt.Sprintf("[...document.links].find((a) => a.innerText === %q)", text)
	b.await("%s", link)
	b.value(link + ".click()")
	b.await("document.querySelector('h1').innerText.startsWith(%q)", text)
}

// checkLooks checks the page in both themes and at both widths.
func (b *tab) checkLooks(name string) {
	b.t.Helper()
	colours := map[string]bool{}
	for _, theme := range []string{"dark", "light"} {
		for _, width := range []int{phoneWidth, desktopWidth} {
			b.emulate(theme, width)
			b.await("innerWidth === %d", width)
			colours[b.value("getComputedStyle(document.body).color")] = true
			if b.value("document.documentElement.scrollWidth > innerWidth") == "true" {
				b.t.Errorf("the page %s is wider than %d pixels", name, width)
			}
			if *screenshots != "" {
				picture, err := b.Screenshot(true, nil)
				must(b.t, err)
				must(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%d.png", name, theme, width)), picture, 0o600))
			}
		}
	}
	if len(colours) != 2 {
		b.t.Errorf("the page %s has the text colours %v, want one for each theme", name, colours)
	}
}
