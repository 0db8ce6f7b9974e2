package instance

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/bindery-kcp/bindery/providers/blueprint/internal/graph"
	"github.com/bindery-kcp/bindery/providers/internal/untyped"
)

// A Job runs once for each rendered template. When it has finished, the instance records how it ended, and that record
// stands in for the Job once it is gone. The Job gets its ttlSecondsAfterFinished only after the record is stored, so
// it cannot vanish unseen, even while Bindery is down.

// jobsAnnotation has an instance's jobRecords as JSON. It is stored, so it must never change. The tenant can write it,
// and so skip or repeat its own Jobs, as it can by changing the spec.
const jobsAnnotation = "blueprints.bindery.dev/jobs"

const ttlField = "ttlSecondsAfterFinished"

// jobRecords has a record for each Job that has finished, by a hash of its namespace and name.
type jobRecords map[string]jobRecord

// A jobRecord says how a Job has ended.
type jobRecord struct {
	// Instance is a hash of the instance's UID, so that a copy of an instance runs its own Jobs.
	Instance string `json:"instance"`
	// Template is a hash of what the Job has run.
	Template string    `json:"template"`
	UID      types.UID `json:"uid"`
	// Outcome is Complete or Failed.
	Outcome    batchv1.JobConditionType `json:"outcome"`
	Reason     string                   `json:"reason,omitempty"`
	Succeeded  int32                    `json:"succeeded,omitempty"`
	Failed     int32                    `json:"failed,omitempty"`
	StartedAt  *metav1.Time             `json:"startedAt,omitempty"`
	FinishedAt metav1.Time              `json:"finishedAt,omitzero"`
}

func (r *reconciliation) storedJobRecords() jobRecords {
	var records jobRecords
	if err := json.Unmarshal([]byte(r.Object.GetAnnotations()[jobsAnnotation]), &records); err != nil || records == nil {
		return jobRecords{} // What cannot be read is replaced.
	}
	return records
}

// jobsAnnotationValue returns the records to store. If isComplete is false, some Jobs may not have been rendered.
func (r *reconciliation) jobsAnnotationValue(isComplete bool) string {
	records := jobRecords{}
	if !isComplete {
		records = r.storedJobRecords()
	}
	maps.Copy(records, r.jobRecords)
	maps.DeleteFunc(records, func(_ string, record jobRecord) bool { return record.Outcome == "" })
	if len(records) == 0 {
		return ""
	}
	text, _ := json.Marshal(records) // A struct of strings, numbers and times always encodes.
	return string(text)
}

// applyJob is applyChild for a Job.
func (a *applier) applyJob(resource *graph.Resource, job *unstructured.Unstructured) error {
	key := shortHash(job.GetNamespace() + "/" + job.GetName())
	wanted := jobRecord{Instance: shortHash(string(a.Object.GetUID())), Template: templateHash(job)}
	recorded := a.storedJobRecords()[key]
	if hasRun := recorded.Instance == wanted.Instance && recorded.Template == wanted.Template; hasRun {
		a.jobRecords[key] = recorded
		return a.keepFinishedJob(job, recorded)
	}

	unstructured.RemoveNestedField(job.Object, "spec", ttlField)
	if err := a.applyChild(resource, job); err != nil {
		return err
	}
	// While the Job runs, this record has no outcome, and so drops the one of an earlier template.
	a.jobRecords[key] = wanted.withOutcome(decode[batchv1.Job](job))
	return nil
}

// templateHash covers the fields of a rendered Job that say what it runs. The others can be changed while it runs.
func templateHash(job *unstructured.Unstructured) string {
	spec, _, _ := unstructured.NestedMap(job.Object, "spec")
	for _, field := range []string{ttlField, "suspend", "parallelism", "activeDeadlineSeconds", "backoffLimit"} {
		delete(spec, field)
	}
	text, _ := json.Marshal(spec) // It was rendered as JSON.
	sum := sha256.Sum256(text)
	return fmt.Sprintf("%x", sum[:8])
}

// withOutcome returns the record with how a Job has ended, or as it is if the Job has not finished.
func (record jobRecord) withOutcome(job batchv1.Job) jobRecord {
	for _, condition := range job.Status.Conditions {
		isFinal := condition.Type == batchv1.JobComplete || condition.Type == batchv1.JobFailed
		if !isFinal || condition.Status != corev1.ConditionTrue {
			continue
		}
		record.UID = job.UID
		record.Outcome = condition.Type
		record.Reason = fmt.Sprintf("%.63s", condition.Reason)
		record.Succeeded = job.Status.Succeeded
		record.Failed = job.Status.Failed
		record.StartedAt = job.Status.StartTime
		record.FinishedAt = *cmp.Or(job.Status.CompletionTime, &condition.LastTransitionTime)
	}
	return record
}

// keepFinishedJob overwrites a rendered Job that has run with the stored one, or with a stand-in if that is gone.
// It does not apply the Job, which would create it again if it has just been deleted.
func (a *applier) keepFinishedJob(job *unstructured.Unstructured, record jobRecord) error {
	c, namespace := a.clientFor(a.backend, job.GetNamespace())
	stored := untyped.NewObject(job.GroupVersionKind())
	err := c.Get(a.ctx, client.ObjectKey{Namespace: namespace, Name: job.GetName()}, stored)
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	// The tenant can write the record, so it alone does not show that a Job is this instance's.
	isOurs := err == nil && stored.GetUID() == record.UID && stored.GetLabels()[instanceLabel] == a.nameHash() &&
		a.Backends[a.backend].IsChild(stored)
	if !isOurs {
		job.SetNamespace(namespace)
		job.SetUID(record.UID)
		job.Object["status"], err = kruntime.DefaultUnstructuredConverter.ToUnstructured(record.status())
		return err
	}

	wantedTTL, _, _ := unstructured.NestedFieldNoCopy(job.Object, "spec", ttlField)
	storedTTL, _, _ := unstructured.NestedFieldNoCopy(stored.Object, "spec", ttlField)
	job.Object = stored.Object
	if wantedTTL != nil && fmt.Sprint(wantedTTL) != fmt.Sprint(storedTTL) {
		if err := mergePatch(a.ctx, c, job, map[string]any{"spec": map[string]any{ttlField: wantedTTL}}); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return a.Backends[a.backend].Keep(job)
}

// status returns what the status of the Job was, as far as the record has it.
func (record jobRecord) status() *batchv1.JobStatus {
	status := &batchv1.JobStatus{
		Succeeded: record.Succeeded,
		Failed:    record.Failed,
		StartTime: record.StartedAt,
		Conditions: []batchv1.JobCondition{
			{Type: record.Outcome, Status: corev1.ConditionTrue, Reason: record.Reason, LastTransitionTime: record.FinishedAt},
		},
	}
	if record.Outcome == batchv1.JobComplete {
		status.CompletionTime = &record.FinishedAt
	}
	return status
}
