package launcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	goversion "go/version"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"strings"

	"github.com/Masterminds/semver/v3"
)

const (
	// BuiltInKCP is the version that is built from Go modules, and the oldest that is supported.
	BuiltInKCP = "v0.26.0"
	// DefaultRelease is downloaded where there is no Go to build with.
	DefaultRelease = "v0.32.3"
	// OfficialMirror has a folder for each release, named after its tag.
	OfficialMirror = "https://github.com/kcp-dev/kcp/releases/download"

	// neededGo is that of pins/kcp.mod.
	neededGo = "go1.26.0"
)

// A Release says which official kcp to download, and from where.
type Release struct {
	// Version may be empty, and Mirror not.
	Version, Mirror string
}

// Check reports mistakes by the names of their flags, and completes a Version that lacks its "v".
func (r *Release) Check() error {
	var errs []error
	if version, err := semver.StrictNewVersion(strings.TrimPrefix(r.Version, "v")); err == nil {
		if r.Version = "v" + version.String(); older(r.Version, BuiltInKCP) {
			errs = append(errs, fmt.Errorf("--kcp-version %s is older than %s, the oldest that is supported", r.Version, BuiltInKCP))
		}
	} else if r.Version != "" {
		errs = append(errs, fmt.Errorf("--kcp-version %q is not a version, such as %s", r.Version, DefaultRelease))
	}
	if u, err := url.Parse(r.Mirror); err != nil || !secure(u) || u.RawQuery != "" {
		errs = append(errs, errors.New("--kcp-mirror is not an https URL without a query; http will do only on loopback"))
	}
	return errors.Join(errs...)
}

// secure reports whether nobody on the way can replace both an archive and its checksum.
func secure(u *url.URL) bool {
	return u.Scheme == "https" && u.Host != "" || u.Scheme == "http" && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}

func older(a, b string) bool {
	first, errFirst := semver.NewVersion(a)
	second, errSecond := semver.NewVersion(b)
	return errFirst == nil && errSecond == nil && first.LessThan(second)
}

// binary returns the kcp for a folder that the version had has written, if that is known, and the version to remember.
// A folder keeps its version, so that installing Go, or a later Bindery, does not hand its data to another kcp.
func (r Release) binary(ctx context.Context, had string, progress io.Writer) (path, version string, err error) {
	switch version = cmp.Or(r.Version, had); {
	case older(version, had):
		return "", "", fmt.Errorf(`the folder has the data of kcp %s, which %s may not read; leave --kcp-version out, or use another folder. If %[1]s has never started, remove "kcp" from its %[3]s`, had, version, stateFile)
	case r.Version != "":
	case os.Getenv(kcpPin.override) != "":
		path, err = KCPBinary(ctx, progress)
		return path, kcpPin.override, err
	case had == kcpPin.override:
		return "", "", fmt.Errorf("the folder has the data of a kcp from %s, of unknown version; set that again, pass --kcp-version, or use another folder", had)
	case (had == "" || had == BuiltInKCP) && (kcpPin.built() || canBuild(ctx)):
		path, err = kcpPin.binary(ctx, progress)
		return path, BuiltInKCP, err
	}
	r.Version = cmp.Or(version, DefaultRelease)
	path, err = r.download(ctx, progress)
	return path, r.Version, err
}

// canBuild reports whether there is a go command that is new enough, or that fetches one which is.
func canBuild(ctx context.Context) bool {
	out, err := exec.CommandContext(ctx, "go", "env", "GOVERSION", "GOTOOLCHAIN").Output()
	words := strings.Fields(string(out))
	return err == nil && len(words) > 0 && (goversion.Compare(words[0], neededGo) >= 0 || strings.HasSuffix(words[len(words)-1], "auto"))
}
