#include "slot-numbers.h"

#define WORD_BITS 64

static uint64_t *get_word(Pool *pool, uint32_t number) {
    return &pool->components.slot_numbers->used[(number - 1) / WORD_BITS];
}

static uint64_t get_bit(uint32_t number) {
    return UINT64_C(1) << (number - 1) % WORD_BITS;
}

void slot_numbers_init(SlotNumbers *numbers, Pool *pool) {
    *numbers = (SlotNumbers){};
    pool->components.slot_numbers = numbers;
}

uint32_t slot_numbers_acquire(Pool *pool) {
    pthread_mutex_lock(&pool->lock);
    size_t index = 0;
    while (index < ELEMENTSOF(pool->components.slot_numbers->used) - 1 &&
           pool->components.slot_numbers->used[index] == UINT64_MAX)
        index++;
    uint32_t number = (uint32_t)(index * WORD_BITS) +
                      (uint32_t)__builtin_ctzll(~pool->components.slot_numbers->used[index]) + 1;
    *get_word(pool, number) |= get_bit(number);
    pthread_mutex_unlock(&pool->lock);
    return number;
}

void slot_numbers_release(Pool *pool, uint32_t number) {
    if (number == 0)
        return;
    pthread_mutex_lock(&pool->lock);
    *get_word(pool, number) &= ~get_bit(number);
    pthread_mutex_unlock(&pool->lock);
}

uint32_t slot_numbers_restore(Pool *pool, uint32_t number) {
    if (number == 0 || number > POOL_SIZE_MAX)
        return 0;
    pthread_mutex_lock(&pool->lock);
    *get_word(pool, number) |= get_bit(number);
    pthread_mutex_unlock(&pool->lock);
    return number;
}
