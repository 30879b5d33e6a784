// Package annotationpatch writes the merge patch that sets or removes one annotation.
package annotationpatch

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Of returns the patch, which removes the annotation if the value is empty. The API server
// refuses it unless the object has the UID and the resource version of the preconditions, where they are set.
func Of(only metav1.Preconditions, key, value string) ([]byte, error) {
	var patch struct {
		Metadata struct {
			metav1.Preconditions
			Annotations map[string]*string `json:"annotations"`
		} `json:"metadata"`
	}
	patch.Metadata.Preconditions = only
	patch.Metadata.Annotations = map[string]*string{key: nil}
	if value != "" {
		patch.Metadata.Annotations[key] = &value
	}
	return json.Marshal(patch)
}
