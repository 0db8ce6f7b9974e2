package terminal

import (
	"os/exec"
	"testing"
)

func TestPlainDisarmsEscapeSequences(t *testing.T) {
	if got, want := Plain("é \x1b[2J\r\u009b\u202e\n"), `é \x1b[2J\r\u009b\u202e`+"\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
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
