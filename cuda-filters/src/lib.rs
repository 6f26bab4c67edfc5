//! Crop, scale, turn and convert video frames on the GPU in one launch.
