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
	// BuiltInKCP is the version of kcp that is built from Go modules. It is also the oldest that is supported.
	BuiltInKCP = "v0.26.0"
	// DefaultRelease is the version of kcp that is downloaded if there is no Go to build with.
	DefaultRelease = "v0.32.3"
	// OfficialMirror is where kcp's releases are published, each in a directory named after its tag.
	OfficialMirror = "https://github.com/kcp-dev/kcp/releases/download"

	// minGoVersion is the version of Go that pins/kcp.mod requires.
	minGoVersion = "go1.26.0"
)

// A Release selects an official kcp release to download.
type Release struct {
	// Version is the version that the user asks for. If it is empty, the launcher chooses one.
	Version string
	// Mirror is a URL with the layout of OfficialMirror. It is required.
	Mirror string
}

// Check validates the fields, and adds a missing "v" to Version. Its errors name the flags of "dev".
func (r *Release) Check() error {
	return errors.Join(r.checkVersion(), r.checkMirror())
}

func (r *Release) checkVersion() error {
	if r.Version == "" {
		return nil
	}
	version, err := semver.StrictNewVersion(strings.TrimPrefix(r.Version, "v"))
	if err != nil {
		return fmt.Errorf("--kcp-version %q is not a version, such as %s", r.Version, DefaultRelease)
	}
	r.Version = "v" + version.String()
	if isOlder(r.Version, BuiltInKCP) {
		return fmt.Errorf("--kcp-version %s is older than %s, the oldest that is supported", r.Version, BuiltInKCP)
	}
	return nil
}

func (r *Release) checkMirror() error {
	mirror, err := url.Parse(r.Mirror)
	if err != nil || !isSecure(mirror) || mirror.RawQuery != "" {
		return errors.New("--kcp-mirror is not an https URL without a query; http is allowed only on loopback")
	}
	return nil
}

// isSecure reports whether a URL is safe from the network. Over plain HTTP, somebody could replace both an
// archive and its checksum.
func isSecure(u *url.URL) bool {
	switch u.Scheme {
	case "https":
		return u.Host != ""
	case "http":
		return u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback()
	default:
		return false
	}
}

// isOlder reports whether a is an older version than b. It is false if either is not a version.
func isOlder(a, b string) bool {
	first, errFirst := semver.NewVersion(a)
	second, errSecond := semver.NewVersion(b)
	return errFirst == nil && errSecond == nil && first.LessThan(second)
}

// binary returns the kcp to run in a data directory, and the version to record there. previous is the
// version that was recorded last, if any.
//
// The order of precedence is Version, KCP_BINARY, previous, and then a default. A directory keeps its
// version, so that installing Go or upgrading Bindery does not open its data with a different kcp.
func (r Release) binary(ctx context.Context, previous string, progress io.Writer) (path, version string, err error) {
	if isOlder(r.Version, previous) {
		return "", "", fmt.Errorf("the folder has the data of kcp %[1]s, which %[2]s may not read; "+
			`leave --kcp-version out, or use another folder. If %[1]s has never started, remove "kcp" from its %[3]s`,
			previous, r.Version, stateFile)
	}
	if r.Version != "" {
		path, err = r.download(ctx, progress)
		return path, r.Version, err
	}

	if os.Getenv(kcpPin.overrideEnv) != "" {
		path, err = KCPBinary(ctx, progress)
		return path, kcpPin.overrideEnv, err
	}
	if previous == kcpPin.overrideEnv {
		return "", "", errors.New("the folder has the data of a kcp from KCP_BINARY, of unknown version; " +
			"set that again, pass --kcp-version, or use another folder")
	}

	wantsBuiltIn := previous == "" || previous == BuiltInKCP
	if wantsBuiltIn && (kcpPin.isBuilt() || canBuild(ctx)) {
		path, err = kcpPin.binary(ctx, progress)
		return path, BuiltInKCP, err
	}

	r.Version = cmp.Or(previous, DefaultRelease)
	path, err = r.download(ctx, progress)
	return path, r.Version, err
}

// canBuild reports whether there is a go command that is new enough, or that downloads a newer toolchain.
func canBuild(ctx context.Context) bool {
	out, err := exec.CommandContext(ctx, "go", "env", "GOVERSION", "GOTOOLCHAIN").Output()
	values := strings.Fields(string(out))
	if err != nil || len(values) == 0 {
		return false
	}
	isNewEnough := goversion.Compare(values[0], minGoVersion) >= 0
	downloadsToolchains := strings.HasSuffix(values[len(values)-1], "auto")
	return isNewEnough || downloadsToolchains
}
