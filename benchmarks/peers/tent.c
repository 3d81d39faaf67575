/* The tent-map experiment, vectorised across LANES runs, with tanh from libmvec.
   Compile with -DH=<hidden size> -DLANES=<runs in a batch>. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define EVERY 500
#define P (H * H + 2 * H + 2)
#define EACH_LANE _Pragma("omp simd") for (int l = 0; l < LANES; l++)
#define EACH(i) _Pragma("GCC unroll 16") for (int i = 0; i < H; i++)
#define W1(i) w[i][l]
#define B1 w[H][l]
#define W2(i, j) w[H + 1 + (i) * H + (j)][l]
#define B2 w[H + 1 + H * H][l]
#define W3(i) w[H + 2 + H * H + (i)][l]

/* Writes (loss, step size, coherence) for each run and record. */
void train(int runs, int records, double *out) {
    _Alignas(64) double w[P][LANES], old[P][LANES], y[H][LANES], z[H][LANES];
    _Alignas(64) double x[LANES], loss[LANES], path[LANES];
    for (int first = 0; first < runs; first += LANES) {
        for (int l = 0; l < LANES; l++) {
            x[l] = drand48();
            for (int p = 0; p < P; p++) w[p][l] = 0.1 * drand48() - 0.05;
        }
        for (int record = 0; record < records; record++) {
            memcpy(old, w, sizeof w);
            EACH_LANE loss[l] = path[l] = 0;
            for (int step = 0; step < EVERY; step++) {
                EACH(i) EACH_LANE y[i][l] = tanh(W1(i) * x[l] + B1);
                EACH_LANE EACH(i) {
                    double sum = B2;
                    EACH(j) sum += W2(i, j) * y[j][l];
                    z[i][l] = sum;
                }
                EACH(i) EACH_LANE z[i][l] = tanh(z[i][l]);
                EACH_LANE {
                    double target = 1.99 * fmin(x[l], 1 - x[l]), error = -target, d2[H];
                    double zz = 0, yy = 0, dd2 = 0, dd1 = 0, sum2 = 0, sum1 = 0;
                    EACH(i) error += W3(i) * z[i][l];
                    double scaled = -0.05 * error;
                    EACH(i) {
                        d2[i] = scaled * W3(i) * (1 - z[i][l] * z[i][l]);
                        W3(i) += scaled * z[i][l];
                        zz += z[i][l] * z[i][l], dd2 += d2[i] * d2[i], sum2 += d2[i];
                    }
                    EACH(j) {
                        double d1 = 0;
                        EACH(i) d1 += W2(i, j) * d2[i], W2(i, j) += d2[i] * y[j][l];
                        d1 *= 1 - y[j][l] * y[j][l];
                        W1(j) += d1 * x[l];
                        yy += y[j][l] * y[j][l], dd1 += d1 * d1, sum1 += d1;
                    }
                    B1 += sum1, B2 += sum2;
                    loss[l] += 0.5 * error * error;
                    path[l] += sqrt(scaled * scaled * zz + dd2 * yy + sum2 * sum2 +
                                    dd1 * x[l] * x[l] + sum1 * sum1);
                    x[l] = target;
                }
            }
            for (int l = 0; l < LANES; l++) {
                double moved = 0, *to = out + 3 * ((long)(first + l) * records + record);
                for (int p = 0; p < P; p++) moved += (w[p][l] - old[p][l]) * (w[p][l] - old[p][l]);
                to[0] = loss[l] / EVERY, to[1] = path[l] / EVERY, to[2] = sqrt(moved) / path[l];
            }
        }
    }
}
