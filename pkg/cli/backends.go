package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/pflag"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/rest"

	"github.com/bindery-kcp/bindery/internal/kcpclient"
	"github.com/bindery-kcp/bindery/pkg/provider"
	"github.com/bindery-kcp/bindery/runtime"
)

// backendsFilePeriod is how often --backends-file is read again.
const backendsFilePeriod = 2 * time.Second

// backendFlags name the backends of "serve" and "dev".
type backendFlags struct {
	fixed []string
	file  string
	// fixedNames are the names in fixed.
	fixedNames []string
	// applied has what the manager was last given for each backend of the file. Only sync uses it.
	applied map[string]runtime.BackendConfig

	mu sync.Mutex
	// kubeconfigs has the file of each backend.
	kubeconfigs map[string]string
	// lastErr says why the manager does not have the backends that the file has.
	lastErr error
}

// A backendEntry is an item of the list in --backends-file.
type backendEntry struct {
	Name       string            `yaml:"name"`
	Kubeconfig string            `yaml:"kubeconfig"`
	Labels     map[string]string `yaml:"labels"`
	Cordoned   bool              `yaml:"cordoned"`
	// Unknown collects misspelt keys.
	Unknown map[string]any `yaml:",inline"`
}

type backendsFile struct {
	Backends *[]backendEntry `yaml:"backends"`
}

func (f *backendFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.fixed, "backend", nil,
		"a Kubernetes cluster in which controllers can create children, as `NAME=KUBECONFIG`; can be repeated")
	flags.StringVar(&f.file, "backends-file", "", "YAML `file` that lists backends with their labels; changes need no restart")
}

// applyTo validates the flags, and gives a manager's configuration the backends.
func (f *backendFlags) applyTo(config *runtime.Config) error {
	var errs errorList
	f.kubeconfigs = map[string]string{}
	for _, text := range f.fixed {
		name, file, _ := strings.Cut(strings.TrimSpace(text), "=")
		if name == "" || file == "" {
			errs.addf("--backend %q is not NAME=KUBECONFIG", text)
			continue
		}
		f.kubeconfigs[name] = file
		f.fixedNames = append(f.fixedNames, name)
	}
	entries, err := f.readFile()
	errs.add(err)
	for _, entry := range entries {
		f.kubeconfigs[entry.Name] = entry.Kubeconfig
	}

	config.ReloadBackend = f.loadKubeconfig
	config.Backends = map[string]*rest.Config{}
	for _, name := range slices.Sorted(maps.Keys(f.kubeconfigs)) {
		config.Backends[name], err = f.loadKubeconfig(name)
		errs.add(err)
	}
	return errs.join()
}

func (f *backendFlags) loadKubeconfig(name string) (*rest.Config, error) {
	f.mu.Lock()
	file, isKnown := f.kubeconfigs[name]
	f.mu.Unlock()
	if !isKnown {
		return nil, fmt.Errorf("backend %q has no kubeconfig", name)
	}
	flag := "--backends-file"
	if slices.Contains(f.fixedNames, name) {
		flag = "--backend"
	}
	cfg, err := kcpclient.LoadKubeconfig(file, flag)
	if err != nil {
		return nil, fmt.Errorf("backend %q: %w", name, err)
	}
	return cfg, nil
}

// readFile returns the entries of --backends-file, with paths that do not depend on that file's folder.
func (f *backendFlags) readFile() ([]backendEntry, error) {
	if f.file == "" {
		return nil, nil
	}
	var content backendsFile
	if err := provider.DecodeFile(f.file, &content); err != nil {
		return nil, fmt.Errorf("--backends-file: %w", err)
	}
	// A file that is empty may be half written, and must not remove every backend.
	if content.Backends == nil {
		return nil, fmt.Errorf(`--backends-file: %s has no list of backends; for none, write "backends: []"`, f.file)
	}

	entries := *content.Backends
	taken := slices.Clone(f.fixedNames)
	for i := range entries {
		entry := &entries[i]
		if err := entry.validate(taken); err != nil {
			return nil, fmt.Errorf("--backends-file: %s: backend %d: %w", f.file, i+1, err)
		}
		taken = append(taken, entry.Name)
		if !filepath.IsAbs(entry.Kubeconfig) {
			entry.Kubeconfig = filepath.Join(filepath.Dir(f.file), entry.Kubeconfig)
		}
	}
	return entries, nil
}

func (e backendEntry) validate(takenNames []string) error {
	switch {
	case len(e.Unknown) > 0:
		return fmt.Errorf("the key %q is unknown; use name, kubeconfig, labels and cordoned", slices.Min(slices.Collect(maps.Keys(e.Unknown))))
	case len(validation.IsDNS1123Label(e.Name)) > 0:
		return fmt.Errorf("%q cannot be its name; use up to 63 lower-case letters, digits and dashes", e.Name)
	case slices.Contains(takenNames, e.Name):
		return fmt.Errorf("another backend has the name %q", e.Name)
	case e.Kubeconfig == "":
		return errors.New("it needs a kubeconfig")
	default:
		return metavalidation.ValidateLabels(e.Labels, field.NewPath("labels")).ToAggregate()
	}
}

// followFile gives a manager that has not started the labels in --backends-file, and has it follow that file from then on.
func (f *backendFlags) followFile(ctx context.Context, m *runtime.Manager) error {
	if f.file == "" {
		return nil
	}
	return errors.Join(
		f.sync(ctx, m),
		m.AddReadyCheck("backends-file", f.ready),
		m.AddTask(runtime.Task{Name: "backends-file", When: runtime.OnEveryReplica, Every: backendsFilePeriod, Run: func(ctx context.Context) error {
			f.noteResult(ctx, f.sync(ctx, m))
			return nil
		}}),
	)
}

// sync makes the manager's backends those of the flags. A backend that cannot be removed is cordoned instead.
func (f *backendFlags) sync(ctx context.Context, m *runtime.Manager) error {
	entries, err := f.readFile()
	if err != nil {
		return fmt.Errorf("%w; the backends stay as they were", err)
	}
	var errs errorList
	for _, entry := range entries {
		errs.add(f.set(m, entry))
	}

	for _, name := range slices.Sorted(maps.Keys(f.applied)) {
		last := f.applied[name]
		if slices.ContainsFunc(entries, func(entry backendEntry) bool { return entry.Name == name }) {
			continue
		}
		last.Cordoned = true
		f.applied[name] = last
		if err := errors.Join(m.SetBackend(name, last), m.RemoveBackend(ctx, name)); err != nil {
			errs.addf("%w; it is cordoned, and still served", err)
			continue
		}
		delete(f.applied, name)
		logr.FromContextOrDiscard(ctx).Info("Removed a backend", "backend", name)
	}
	return errs.join()
}

func (f *backendFlags) set(m *runtime.Manager, entry backendEntry) error {
	f.mu.Lock()
	f.kubeconfigs[entry.Name] = entry.Kubeconfig
	f.mu.Unlock()

	// A kubeconfig that cannot be read must not keep a backend from being cordoned.
	config := runtime.BackendConfig{Labels: entry.Labels, Cordoned: entry.Cordoned}
	loaded, loadErr := f.loadKubeconfig(entry.Name)
	config.Rest = cmp.Or(loaded, f.applied[entry.Name].Rest)
	if config.Rest == nil {
		return loadErr
	}
	if err := m.SetBackend(entry.Name, config); err != nil {
		return err
	}
	if f.applied == nil {
		f.applied = map[string]runtime.BackendConfig{}
	}
	f.applied[entry.Name] = config
	return loadErr
}

// noteResult keeps an error for the readiness check, and logs it unless it repeats the last.
func (f *backendFlags) noteResult(ctx context.Context, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil && fmt.Sprint(f.lastErr) != err.Error() {
		logr.FromContextOrDiscard(ctx).Error(err, "The backends differ from their file")
	}
	f.lastErr = err
}

func (f *backendFlags) ready(context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.lastErr
}
