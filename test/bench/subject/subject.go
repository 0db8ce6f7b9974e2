// Package subject has the programs that the benchmark compares, and the meter inside each.
package subject

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/go-logr/logr"
	"github.com/kcp-dev/logicalcluster/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	crlog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/bindery-kcp/bindery/internal/leases"
	"github.com/bindery-kcp/bindery/test/bench/api"
)

// The subjects.
const (
	Floor    = "floor"
	Stock    = "stock"
	Register = "register"
	Builder  = "mcbuilder"
	// These two are Floor and Register with unstructured Widgets.
	UnstructuredFloor = "floor-unstructured"
	Unstructured      = "unstructured"
	// Split is Register as the first of several active replicas, with SplitCache.
	Split = "split"
)

// Names lists the subjects. Each comes after its baseline.
var Names = []string{Floor, Stock, Register, Builder, UnstructuredFloor, Unstructured, Split}

// BaselineOf returns the subject with which another is compared, or "" for a floor.
func BaselineOf(name string) string {
	switch name {
	case Floor, UnstructuredFloor:
		return ""
	case Unstructured:
		return UnstructuredFloor
	case Split:
		return Register
	default:
		return Floor
	}
}

// replicas is the number of replicas of which Split is one.
const replicas = 4

// Serves reports whether a subject reconciles the objects of a cluster.
func Serves(name string, cluster logicalcluster.Name) bool {
	return name != Split || leases.BucketOf(cluster)%replicas == 0
}

// workers is the same for every subject.
const workers = 8

// A Job tells a subject's process what to do.
type Job struct {
	Subject string
	// Host, Token and CA reach the provider workspace, and Endpoint is the export's virtual workspace.
	Host, Token, Endpoint string
	CA                    []byte
	// Write has a status and a child written for each object.
	Write          bool
	Objects, Edits int
	// MemoryCap is the peak resident size, in bytes, past which the subject gives up.
	MemoryCap int64
	// Profile, if set, starts the names of files for profiles.
	Profile string
}

// A run is a subject at work.
type run struct {
	Job
	*meter
	config *rest.Config
	log    *slog.Logger
}

// Serve reads a Job from in and runs it. It writes Figures to out twice: when it
// is ready for edits, and when it has seen them all.
func Serve(ctx context.Context, in io.Reader, out, logs io.Writer) error {
	r := &run{log: slog.New(slog.NewTextHandler(logs, nil))}
	if err := json.NewDecoder(in).Decode(&r.Job); err != nil {
		return err
	}
	start := map[string]func(context.Context) error{
		Floor:             r.floor,
		Stock:             r.stock,
		Register:          r.register,
		Builder:           r.builder,
		UnstructuredFloor: r.floor,
		Unstructured:      r.registerUnstructured,
		Split:             r.register,
	}[r.Subject]
	if start == nil {
		return fmt.Errorf("there is no subject %q", r.Subject)
	}
	klog.SetSlogLogger(r.log)
	crlog.SetLogger(logr.FromSlogHandler(r.log.Handler()))
	r.meter = newMeter(r.Job)
	r.config = &rest.Config{Host: r.Host, BearerToken: r.Token, TLSClientConfig: rest.TLSClientConfig{CAData: r.CA}, QPS: -1}
	r.config.ContentType = "application/json"
	r.config.Wrap(func(next http.RoundTripper) http.RoundTripper { return countingTransport{next, &r.requests} })

	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	go func() {
		_, _ = io.Copy(io.Discard, in)
		fail(errors.New("the benchmark has gone"))
	}()
	return r.measure(ctx, json.NewEncoder(out), func() { fail(start(ctx)) })
}

func stampOf(w *api.Widget) string { return "edit-" + strconv.FormatInt(w.Spec.EditedAt, 10) }

func childOf(w *api.Widget) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: w.Namespace, Name: w.Name}}
}

func fillChild(child *corev1.ConfigMap, w *api.Widget) {
	child.Data = map[string]string{"stamp": stampOf(w)}
	child.OwnerReferences = []metav1.OwnerReference{{APIVersion: api.GroupVersion.String(), Kind: "Widget", Name: w.Name, UID: w.UID, Controller: new(true)}}
}

func writeChild(ctx context.Context, c client.Client, w *api.Widget) error {
	child := childOf(w)
	_, err := controllerutil.CreateOrUpdate(ctx, c, child, func() error { fillChild(child, w); return nil })
	return err
}
