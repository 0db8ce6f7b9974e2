package instance

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/bindery-kcp/bindery/runtime"
)

// chooseVersion sets r.graph to the version that the instance pins, or else to the one that it is assigned.
//
// If that would be a downgrade that the tenant has not forced, it sets r.downgradeErr and chooses the installed
// version instead, so that the instance's children are still kept up to date.
func (r *reconciliation) chooseVersion() error {
	var err error
	if r.lifecycle.Version != "" {
		r.graph = r.catalog.ByVersion[r.lifecycle.Version]
	} else if r.graph, err = r.assignedVersion(); err != nil {
		return err
	}
	if r.graph == nil {
		available := strings.Join(slices.Sorted(maps.Keys(r.catalog.ByVersion)), ", ")
		message := fmt.Sprintf("There is no version %q. Set spec.lifecycle.version to one of %s, or remove it.",
			r.lifecycle.Version, available)
		return runtime.StalledError{Reason: "NoSuchVersion", Message: message}
	}

	installed, err := semver.NewVersion(r.status.InstalledVersion)
	isDowngrade := err == nil && r.graph.Version.LessThan(installed)
	isRollback := r.record != nil && r.lifecycle.Version == "" && r.record.MayGoDownFrom(r.status.InstalledVersion)
	if !isDowngrade || isRollback || r.lifecycle.ForceDowngrade {
		return nil
	}

	message := fmt.Sprintf("Version %s is below the installed %s. "+
		"Pin the installed version in spec.lifecycle.version, or set spec.lifecycle.forceDowngrade.",
		r.graph.Version, installed)
	r.downgradeErr = runtime.StalledError{Reason: "DowngradeRefused", Message: message}
	r.graph = r.catalog.ByVersion[r.status.InstalledVersion]
	if r.graph == nil {
		return r.downgradeErr
	}
	return nil
}

// recordInstalledVersion sets status.installedVersion, and emits an event if that changes it.
func (r *reconciliation) recordInstalledVersion() {
	version := r.graph.Spec.Version
	if r.status.InstalledVersion == version {
		return
	}

	previous, err := semver.NewVersion(r.status.InstalledVersion)
	r.status.InstalledVersion = version
	if err != nil {
		r.Eventf(corev1.EventTypeNormal, "Installed", "Installed version %s.", version)
		return
	}

	reason := "Upgraded"
	if r.graph.Version.LessThan(previous) {
		reason = "Downgraded"
	}
	r.Eventf(corev1.EventTypeNormal, reason, "Moved from version %s to %s.", previous, version)
}
