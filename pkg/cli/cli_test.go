package cli

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/bindery-kcp/bindery/internal/manifest"
	"github.com/bindery-kcp/bindery/internal/rbac"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/pkg/publish"
)

var testProviders = []provider.Provider{
	{Name: "widgets", Exports: []publish.Export{{Name: "widgets"}}},
	{Name: "teams", ParentRBAC: rbac.Events()},
}

// An outcome is how a command has ended.
type outcome struct {
	code           int
	stdout, stderr string
}

// run runs a command line, whose arguments are separated by spaces. There is no default kubeconfig.
func run(t *testing.T, commandLine string) outcome {
	t.Helper()
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	var stdout, stderr strings.Builder
	a := &app{name: "bindery", providers: testProviders, stdin: strings.NewReader("yes\n"), stdout: &stdout, stderr: &stderr}
	code := a.run(t.Context(), strings.Fields(commandLine))
	return outcome{code: code, stdout: stdout.String(), stderr: stderr.String()}
}

// check compares the exit code, and looks for each of want in the output, ignoring the width of white space.
func (o outcome) check(t *testing.T, code int, want ...string) {
	t.Helper()
	output := o.stdout + o.stderr
	if o.code != code {
		t.Errorf("the exit code is %d, want %d:\n%s", o.code, code, output)
	}
	for _, part := range want {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), part) {
			t.Errorf("the output lacks %q:\n%s", part, output)
		}
	}
}

func writeFile(t *testing.T, content string) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "file.yaml")
	checkError(t, os.WriteFile(name, []byte(content), 0o600), "")
	return name
}

func TestUsageErrorsTakeOneLine(t *testing.T) {
	for commandLine, want := range map[string]string{
		"serv":                                          `serve; see "bindery --help"`,
		"serve --leader-elct":                           "the nearest is --leader-elect",
		"serve -x":                                      "unknown shorthand flag",
		"serve --workers":                               "needs an argument",
		"serve --workers=x":                             `--workers: "x" is not a whole number`,
		"serve --workers=0":                             "--workers must be from 1 to 10000",
		"serve --qps=NaN":                               "--qps must be from 0",
		"serve --log-level=loud":                        `--log-level "loud"`,
		"serve --providers=nope":                        `no provider "nope", only: widgets, teams`,
		"serve --providers=":                            "no provider is chosen",
		"serve --workspace=root/../x":                   "is not a workspace path",
		"serve --workspaces=Root":                       "is not a pattern",
		"serve --backend=a":                             "is not NAME=KUBECONFIG",
		"serve --metrics-bind-address=:99999":           "is not HOST:PORT",
		"serve --metrics-authorize":                     "needs --metrics-cert-dir",
		"serve --webhook-url=https://127.0.0.1":         "needs --webhook-cert-dir",
		"serve --shard=https://127.0.0.1 --partition=a": "choose one",
		"serve --replica-index=1":                       "needs --replica-count",
		"serve --split-cache":                           "--split-cache needs --replica-count",
		"serve --tenant-cache-limit=-1Mi":               "must be from 0 to 1Ti",
		"serve --tenant-cache-limit=64MB":               "use a size such as 64Mi",
		"serve --tenant-cache-limit=64m":                "use a size such as 64Mi",
		"dev --kcp-version=latest":                      "is not a version",
		"publish -f x":                                  "-f needs --export",
		"publish --export=other":                        `the program has no export "other" of its own; pass -f`,
		"publish --export=":                             "cannot be empty",
		"dev --port=70000":                              "--port must be from 1 to 65535",
		"serve --leader-elect-kubeconfig=x":             "needs --leader-elect",
		"init x --module=a/b --group=a.b --kind=A":      "pass --bindery-path",
		"publish -f x --export=a --allow-bind=b":        "is not user:NAME or group:NAME",
		"publish -f x --export=a --claim=secrets=":      "is not RESOURCE",
		"bind widgets":                                  "use PATH:EXPORT",
		"bind root:a --claim-selector=secrets":          "is not RESOURCE[.GROUP]:SELECTOR",
		"status -o xml":                                 "is not table, json or yaml",
		"release --export=a --tenant=":                  "--tenant is empty",
		"release --export=a --tenant=:":                 "--tenant is empty",
		"orphans delete --all --tenant=":                "--tenant is empty",
		"orphans delete --all --export=":                "--export is empty",
		"rbac --service-account=a":                      "is not NAMESPACE:NAME",
		"rbac --parent --providers=widgets":             "none of these providers creates child workspaces",
	} {
		t.Run(commandLine, func(t *testing.T) {
			got := run(t, commandLine)
			got.check(t, exitUsage, want)
			if strings.Count(got.stderr, "\n") != 1 {
				t.Errorf("not one line:\n%s", got.stderr)
			}
		})
	}
}

func TestAllErrorsInTheSettingsAreReportedTogether(t *testing.T) {
	t.Setenv("BINDERY_CONFIG", writeFile(t, "log-lvl: debug\nlog-format: xml\nworkers: [1, 2]\n"))
	t.Setenv("BINDERY_QPS", "fast")
	t.Setenv("BINDERY_WORKER", "2")
	want := []string{
		"the nearest is BINDERY_WORKERS",
		"the nearest is --leader-elect",
		`--reconcile-timeout: "soon" is not a duration`,
		`--burst: "x"`,
		`BINDERY_QPS: "fast" is not a number`,
		`"log-lvl" is unknown; the nearest is "log-level"`,
		"workers takes one value",
		`--log-format "xml"`,
		"replica index is 2",
	}

	got := run(t, "serve --reconcile-timeout=soon --leader-elct --burst=x --replica-index=2 --replica-count=2")

	got.check(t, exitUsage, want...)
	if lines := strings.Count(got.stderr, "\n"); lines != len(want) {
		t.Errorf("got %d lines, want %d:\n%s", lines, len(want), got.stderr)
	}
}

func TestValidateProviders(t *testing.T) {
	for wantErr, added := range map[string]provider.Provider{
		"":                       {Name: "other"},
		"cannot name a provider": {Name: "Other"},
		"two providers are":      {Name: "widgets"},
		"both have the export":   {Name: "other", Exports: []publish.Export{{Name: "widgets"}}},
	} {
		checkError(t, validateProviders(append(slices.Clone(testProviders), added)), wantErr)
	}
}

func TestRBACPrintsRolesAndBindings(t *testing.T) {
	for flags, c := range map[string]struct {
		want       []string
		wantAccess bool
	}{
		"":                            {want: []string{"ClusterRole /bindery"}, wantAccess: true},
		"--service-account=default:a": {want: []string{"ClusterRole /bindery", "ClusterRoleBinding /bindery"}},
		"--parent --user=a": {
			want: []string{"ClusterRole /bindery-parent", "ClusterRoleBinding /bindery-parent"}, wantAccess: true,
		},
		"--leader-elect --namespace=n --role-name=r --group=a": {
			want: []string{"ClusterRole /r", "ClusterRoleBinding /r", "Role n/r", "RoleBinding n/r"}, wantAccess: true,
		},
	} {
		printed := run(t, "rbac "+flags)
		printed.check(t, exitOK)
		objects, err := manifest.Read("rbac", strings.NewReader(printed.stdout))
		checkError(t, err, "")

		var got []string
		for _, obj := range objects {
			got = append(got, obj.GetKind()+" "+obj.GetNamespace()+"/"+obj.GetName())
		}
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%q: -want +got:\n%s", flags, diff)
		}
		if strings.Contains(printed.stdout, "- access") != c.wantAccess {
			t.Errorf("%q: want the verb access: %t\n%s", flags, c.wantAccess, printed.stdout)
		}
	}
}

func TestSampleFilesKeepWhatTheUserHasChosen(t *testing.T) {
	dir := t.TempDir()
	edited := filepath.Join(dir, "edited.yaml")
	checkError(t, os.WriteFile(edited, []byte("mine"), 0o600), "")
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	files := map[string][]byte{}
	for _, name := range []string{"new", "edited", "given"} {
		flags.String(name, "", "")
		files[name] = []byte("sample")
	}
	checkError(t, flags.Set("given", writeFile(t, "elsewhere")), "")

	checkError(t, writeSampleFiles(dir, []provider.Provider{{Samples: provider.Samples{Files: files}}}, flags), "")

	for flag, want := range map[string]string{"new": "sample", "edited": "mine", "given": "elsewhere"} {
		got, err := os.ReadFile(flags.Lookup(flag).Value.String())
		if string(got) != want {
			t.Errorf("--%s names a file with %q, %v, want %q", flag, got, err, want)
		}
	}
}

// checkError fails the test unless err contains want. An empty want stands for no error.
func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if want == "" && err != nil {
		t.Fatalf("unexpected error: %v", err)
	}
	if want != "" && (err == nil || !strings.Contains(err.Error(), want)) {
		t.Fatalf("got the error %v, want one with %q", err, want)
	}
}

func TestAnOptInProviderIsADefaultOnlyInDev(t *testing.T) {
	providers := []provider.Provider{{Name: "old"}, {Name: "new", OptIn: true}}
	for isDev, want := range map[bool][]string{false: {"old"}, true: {"old", "new"}} {
		f := providerFlags{optsIntoAll: isDev}
		f.addFlags(pflag.NewFlagSet("", pflag.ContinueOnError), providers)
		if !slices.Equal(f.names, want) {
			t.Errorf("in dev: %t; got %v, want %v", isDev, f.names, want)
		}
	}
}
