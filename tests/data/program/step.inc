PASTE(real, 32) sum = 0;
for (int step = 0; step < 1; ++step) {
  sum += Scaler(kFactor)(x[i]);
}
