// Variables that the host writes and reads.

__constant__ unsigned weights[2] = {1, 2};
__device__ unsigned launches;

__global__ void weigh(unsigned *out) {
    *out = 10 * weights[0] + weights[1];
    launches += 1;
}
