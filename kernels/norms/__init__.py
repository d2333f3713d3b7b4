"""layer_norm and rms_norm along the last dimension. rms_norm leaves out the mean and the bias."""
