package terminal

import (
	"os/exec"
	"testing"
)

func TestControlCharactersAreEscaped(t *testing.T) {
	for reason, c := range map[string]struct{ got, want string }{
		"Plain keeps lines":           {Plain("é \x1b[2J\r\u009b\u202e\n"), `é \x1b[2J\r\u009b\u202e` + "\n"},
		"Line joins lines":            {Line(" a\n\tb\x1b"), `a b\x1b`},
		"Summarize escapes each item": {Summarize([]string{"a\n\x1b", "b"}), `a \x1b, b`},
		"Summarize counts the rest":   {Summarize(make([]int, 12)), "0, 0, 0, 0, 0, 0, 0, 0, 0, 0 and 2 more"},
	} {
		if c.got != c.want {
			t.Errorf("%s: got %q, want %q", reason, c.got, c.want)
		}
	}
}

func TestShellWordSurvivesAShell(t *testing.T) {
	for _, text := range []string{"/plain/path", "", "a b", "it's", "$HOME `id` *"} {
		got, err := exec.CommandContext(t.Context(), "/bin/sh", "-c", "printf %s "+ShellWord(text)).Output()
		if err != nil || string(got) != text {
			t.Errorf("%q comes back as %q, %v", text, got, err)
		}
	}
}
